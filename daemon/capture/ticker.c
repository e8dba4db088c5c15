#include "capture/ticker.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "capture/jitter.h"

static const struct {
    uint32_t type;
    uint64_t config;
} events[SOURCE_COUNT] = {
    [SOURCE_CLOCK] = {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK},
    [SOURCE_FAST_CLOCK] = {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK},
    [SOURCE_CYCLES] = {PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
    [SOURCE_INSTRUCTIONS] = {PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
    [SOURCE_CACHE_MISSES] = {PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
    [SOURCE_PAGE_FAULTS] = {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
    [SOURCE_CONTEXT_SWITCHES] = {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES},
};

struct cpu_event {
    int cpu;
    int fd, link_fd;
    uint64_t count; /* as last read */
};

struct ticker {
    struct ticker_options options;
    struct jitter jitter;
    ARRAY(struct cpu_event) events;
    bool started;
};

static bool is_clock(const struct ticker *ticker)
{
    return ticker->options.source <= SOURCE_FAST_CLOCK;
}

struct perf_event_attr ticker_attributes(const struct ticker_options *options)
{
    struct perf_event_attr attr = options->format;

    attr.type = events[options->source].type;
    attr.config = events[options->source].config;
    if (options->source <= SOURCE_FAST_CLOCK) {
        attr.sample_period = NS_PER_S / options->frequency_hz;
    } else if (attr.type == PERF_TYPE_HARDWARE || !attr.sample_period) {
        attr.freq = 1;
        attr.sample_freq = options->frequency_hz;
    }
    return attr;
}

static struct error *open_event(struct ticker *ticker, int cpu)
{
    const struct ticker_options *options = &ticker->options;
    struct perf_event_attr attr = ticker_attributes(options);
    AUTO_CLOSE int fd = -1;
    AUTO_CLOSE int link_fd = -1;

    attr.disabled = !ticker->started;
    if (is_clock(ticker))
        attr.sample_period = jitter_draw_period_ns(&ticker->jitter);
    TRY(cpus_open_event(&attr, CPUS_ANY_THREAD, cpu, &fd));
    if (options->attach)
        TRY(options->attach(options->outlet.context, options->source, fd, &link_fd));
    if (options->source == SOURCE_CLOCK)
        TRY(sideband_watch(options->sideband, cpu));
    TRY(options->outlet.connect(options->outlet.context, cpu, fd));
    array_push(&ticker->events, (struct cpu_event){cpu, file_take(&fd), file_take(&link_fd)});
    return NULL;
}

static void close_event(struct cpu_event *event)
{
    ioctl(event->fd, PERF_EVENT_IOC_DISABLE, 0);
    file_close_at(&event->link_fd);
    close(event->fd);
}

static bool has_event(const struct ticker *ticker, int cpu)
{
    array_each (event, &ticker->events) {
        if (event->cpu == cpu)
            return true;
    }
    return false;
}

static struct error *open_missing_events(struct ticker *ticker)
{
    AUTO_ARRAY cpu_list online = {0};

    TRY(cpus_online(&online));
    array_each (cpu, &online) {
        if (!has_event(ticker, *cpu))
            TRY(open_event(ticker, *cpu));
    }
    return NULL;
}

/* Going offline stops a CPU's events for good, even if it is back a moment later. */
static void close_stopped_clocks(struct ticker *ticker)
{
    size_t kept = 0;

    array_each (clock, &ticker->events) {
        uint64_t before = clock->count;

        if (read(clock->fd, &clock->count, sizeof clock->count) > 0 && clock->count != before) {
            ticker->events.at[kept++] = *clock;
            continue;
        }
        close_event(clock);
        if (ticker->options.source == SOURCE_CLOCK)
            sideband_unwatch(ticker->options.sideband, clock->cpu);
    }
    ticker->events.count = kept;
}

struct error *ticker_create(const struct ticker_options *options, struct ticker **ticker)
{
    *ticker = memory_new(struct ticker);
    (*ticker)->options = *options;
    (*ticker)->jitter = jitter_start(options->frequency_hz, clock_monotonic_ns());

    struct error *error = open_missing_events(*ticker);
    if (error)
        ticker_destroy(TAKE(*ticker));
    return error;
}

void ticker_destroy(struct ticker *ticker)
{
    array_each (event, &ticker->events)
        close_event(event);
    array_deinit(&ticker->events);
    memory_free(ticker);
}

struct error *ticker_start(struct ticker *ticker)
{
    ticker->started = true;
    array_each (event, &ticker->events) {
        if (ioctl(event->fd, PERF_EVENT_IOC_ENABLE, 0) < 0)
            return error_from_errno("cannot start sampling CPU %d", event->cpu);
    }
    return NULL;
}

int64_t ticker_tend(struct ticker *ticker, int64_t now_ns, struct job_health *jobs)
{
    if (!ticker || !is_clock(ticker))
        return INT64_MAX;
    if (!jitter_is_due(&ticker->jitter, now_ns))
        return ticker->jitter.due_ns;

    close_stopped_clocks(ticker);
    array_each (clock, &ticker->events) {
        uint64_t period_ns = jitter_draw_period_ns(&ticker->jitter);

        ioctl(clock->fd, PERF_EVENT_IOC_PERIOD, &period_ns);
    }

    /* A burst's clock fails on the same CPUs as the usual one. */
    job_health_report(ticker->options.source == SOURCE_CLOCK ? jobs : NULL, JOB_CAPTURE,
                      open_missing_events(ticker));
    return ticker->jitter.due_ns;
}

size_t ticker_cpu_count(const struct ticker *ticker)
{
    return ticker->events.count;
}
