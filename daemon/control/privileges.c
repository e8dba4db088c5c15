#include "control/privileges.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/capabilities.h"
#include "base/file.h"
#include "capture/capture.h"

static bool is_of_another_user(const char *path)
{
    struct stat file;

    return stat(path, &file) == 0 && file.st_uid != geteuid();
}

static bool writes_among_others(const struct config *config)
{
    AUTO_FREE char *database = config_database_path(config);
    AUTO_FREE char *database_folder = file_folder_of(database);
    AUTO_FREE char *socket_folder = file_folder_of(config->socket);

    return is_of_another_user(database) || is_of_another_user(database_folder) ||
           is_of_another_user(socket_folder);
}

/* At the level that Debian's and Ubuntu's kernels add, CAP_PERFMON does not count. */
static bool perf_needs_admin(void)
{
    AUTO_FREE char *paranoia = file_read_text("/proc/sys/kernel/perf_event_paranoid", KIB);

    return !capabilities_have(CAPABILITY(PERFMON)) || (paranoia && strtol(paranoia, NULL, 10) > 2);
}

static uint64_t needed_to_sample(const struct config *config)
{
    bool uses_bpf = strcmp(config->capture, "perf") != 0;
    bool waits_by_proc =
        !uses_bpf || !capture_bpf_is_at_home() || strcmp(config->wait_capture, "proc") == 0;
    uint64_t needed = CAPABILITY(PERFMON) | CAPABILITY(IPC_LOCK) | CAPABILITY(SYSLOG) |
                      CAPABILITY(SYS_PTRACE) | CAPABILITY(CHECKPOINT_RESTORE);

    if (uses_bpf)
        needed |= CAPABILITY(BPF);
    /* It also stands in for the newer ones, where a container has given it alone. */
    if (waits_by_proc || perf_needs_admin() || (uses_bpf && !capabilities_have(CAPABILITY(BPF))))
        needed |= CAPABILITY(SYS_ADMIN);
    return needed;
}

static uint64_t needed_for_helpers(const struct config *config)
{
    return CAPABILITY(SETUID) | CAPABILITY(SETGID) | CAPABILITY(KILL) |
           (config->debuginfod_urls ? CAPABILITY(CHOWN) : 0);
}

struct error *privileges_shed(const struct config *config)
{
    uint64_t needed = CAPABILITY(DAC_READ_SEARCH);

    if (writes_among_others(config))
        needed |= CAPABILITY(DAC_OVERRIDE);
    if (!config->serve_only)
        needed |= needed_to_sample(config) | needed_for_helpers(config);
    return capabilities_keep_only(needed) ? NULL : error_from_errno("cannot give up capabilities");
}
