#include "control/recording.h"

#include <malloc.h>
#include <unistd.h>

#include "base/log.h"
#include "config/config.h"

static struct scope scope_of(const struct config *config)
{
    return (struct scope){config->only_pids.at, config->only_pids.count, config->only_cgroups.at,
                          config->only_cgroups.count};
}

struct error *recording_check_scope(const struct config *config, int proc_fd)
{
    struct scope scope = scope_of(config);
    struct cgroups *cgroups = cgroups_create();
    struct error *error = config->serve_only ? NULL : scope_check(&scope, proc_fd, cgroups);

    cgroups_destroy(cgroups);
    return error;
}

static struct error *open_history(const struct config *config, struct store **store)
{
    AUTO_FREE char *path = config_database_path(config);
    struct store_limits limits = {config->retention_ms, (uint64_t)config->max_size_bytes,
                                  config->detail_retention_ms};

    if (config->serve_only && config->fleet_url && !config->database && access(path, F_OK) < 0) {
        *store = store_open_empty();
        return NULL;
    }
    return config->serve_only ? store_open_read_only(path, store) : store_open(path, limits, store);
}

static struct recorder_options recorder_options_of(const struct control *control)
{
    const struct config *config = control->config;
    bool is_auto = strcmp(config->capture, "auto") == 0;

    return (struct recorder_options){
        .create_capture =
            strcmp(config->capture, "perf") == 0 ? capture_perf_create : capture_bpf_create,
        .create_fallback = is_auto ? capture_perf_create : NULL,
        .may_lack_capture = is_auto,
        .symbolizer = control->sources.symbolizer,
        .proc_fd = control->proc_fd,
        .host = config->host_name,
        .frequency_hz = (unsigned)config->frequency_hz,
        .wait_frequency_hz = (unsigned)config->wait_frequency_hz,
        .census = strcmp(config->wait_capture, "bpf") == 0    ? CENSUS_BPF
                  : strcmp(config->wait_capture, "proc") == 0 ? CENSUS_PROC
                                                              : CENSUS_AUTO,
        .bucket_ms = config->bucket_ms,
        .max_commands = (size_t)config->metrics_commands,
        .scope = scope_of(config),
    };
}

static void announce(const struct recorder_options *options, struct recorder_health health)
{
    const char *scope = scope_is_limited(&options->scope)           ? "the chosen processes"
                        : health.own_only || health.follows_threads ? "this user's processes"
                                                                    : "everything";

    if (health.fallback_reason)
        log_warning("going on without BPF: %s", health.fallback_reason);
    if (health.capture_problem)
        log_warning("not sampling CPUs: %s", health.capture_problem);
    else
        log_info("sampling %s on %zu CPUs at %u Hz, by %s", scope, health.cpus,
                 options->frequency_hz, health.capture);
    if (health.waits.capture)
        log_info("sampling waits by %s at %u Hz", health.waits.capture, options->wait_frequency_hz);
    if (!health.capture_problem && !health.lacks_kernel_time && !health.sees_kernel_names)
        log_warning("/proc/kallsyms hides its addresses, so kernel frames will have no names");
}

struct error *recording_start(struct control *control)
{
    const struct config *config = control->config;
    struct sources *sources = &control->sources;
    struct symbolizer_options symbols = {config->debug_dirs.at, config->debug_dirs.count,
                                         config->debuginfod_urls, config->state_dir};

    if (config->fleet_url)
        TRY(clickhouse_create(
            &(struct clickhouse_options){config->fleet_url, config->fleet_database,
                                         config->fleet_credentials, config->fleet_ca_file},
            &sources->fleet));
    TRY(open_history(config, &sources->store));
    if (config->serve_only)
        return NULL;
    TRY(symbolizer_start(&symbols, sources->store, &sources->symbolizer));

    struct recorder_options options = recorder_options_of(control);
    TRY(recorder_start(&options, sources->store, &sources->recorder));
    announce(&options, recorder_health(sources->recorder));
    if (sources->fleet)
        control->shipper =
            shipper_start(&(struct shipper_options){sources->fleet,
                                                    sources->store,
                                                    sources->symbolizer,
                                                    {config->labels.at, config->labels.count},
                                                    config->bucket_ms,
                                                    config->fleet_retention_ms});
    malloc_trim(0);
    return NULL;
}

struct error *recording_stop(struct control *control)
{
    struct sources *sources = &control->sources;

    if (sources->recorder)
        recorder_stop(TAKE(sources->recorder));
    if (control->shipper)
        shipper_stop(TAKE(control->shipper));
    clickhouse_destroy(TAKE(sources->fleet));
    if (sources->symbolizer)
        symbolizer_stop(TAKE(sources->symbolizer));
    return sources->store ? store_close(TAKE(sources->store)) : NULL;
}
