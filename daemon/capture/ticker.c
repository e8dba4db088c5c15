#include "capture/ticker.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "capture/cpus.h"
#include "capture/jitter.h"

struct cpu_clock {
    int cpu;
    int fd;
    uint64_t count_ns; /* as last read */
};

struct ticker {
    int program_fd;
    struct sideband *sideband;
    struct jitter jitter;
    ARRAY(struct cpu_clock) clocks;
    bool started;
    bool complained;
};

static struct error *open_clock(struct ticker *ticker, int cpu)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = jitter_draw_period_ns(&ticker->jitter),
        .disabled = !ticker->started,
    };
    AUTO_CLOSE int fd = -1;

    TRY(cpus_open_event(&attr, cpu, &fd));
    if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, ticker->program_fd) < 0)
        return error_from_errno("cannot attach the sampler to CPU %d", cpu);
    TRY(sideband_watch(ticker->sideband, cpu));
    array_push(&ticker->clocks, (struct cpu_clock){cpu, file_take(&fd), 0});
    return NULL;
}

static bool has_clock(const struct ticker *ticker, int cpu)
{
    array_each (clock, &ticker->clocks) {
        if (clock->cpu == cpu)
            return true;
    }
    return false;
}

static struct error *open_missing_clocks(struct ticker *ticker)
{
    AUTO_ARRAY cpu_list online = {0};

    TRY(cpus_online(&online));
    array_each (cpu, &online) {
        if (!has_clock(ticker, *cpu))
            TRY(open_clock(ticker, *cpu));
    }
    return NULL;
}

/* Going offline stops a CPU's events for good, even if it is back a moment later. */
static void close_stopped_clocks(struct ticker *ticker)
{
    size_t kept = 0;

    array_each (clock, &ticker->clocks) {
        uint64_t before_ns = clock->count_ns;

        if (read(clock->fd, &clock->count_ns, sizeof clock->count_ns) > 0 &&
            clock->count_ns != before_ns) {
            ticker->clocks.at[kept++] = *clock;
        } else {
            close(clock->fd);
            sideband_unwatch(ticker->sideband, clock->cpu);
        }
    }
    ticker->clocks.count = kept;
}

struct error *ticker_create(unsigned frequency_hz, int program_fd, struct sideband *sideband,
                            struct ticker **ticker)
{
    *ticker = memory_new(struct ticker);
    (*ticker)->program_fd = program_fd;
    (*ticker)->sideband = sideband;
    (*ticker)->jitter = jitter_start(frequency_hz, clock_monotonic_ns());

    struct error *error = open_missing_clocks(*ticker);
    if (error)
        ticker_destroy(TAKE(*ticker));
    return error;
}

void ticker_destroy(struct ticker *ticker)
{
    array_each (clock, &ticker->clocks)
        close(clock->fd);
    array_deinit(&ticker->clocks);
    free(ticker);
}

struct error *ticker_start(struct ticker *ticker)
{
    ticker->started = true;
    array_each (clock, &ticker->clocks) {
        if (ioctl(clock->fd, PERF_EVENT_IOC_ENABLE, 0) < 0)
            return error_from_errno("cannot start the sampling clock of CPU %d", clock->cpu);
    }
    return NULL;
}

int64_t ticker_tend(struct ticker *ticker, int64_t now_ns)
{
    if (!jitter_is_due(&ticker->jitter, now_ns))
        return ticker->jitter.due_ns;

    close_stopped_clocks(ticker);
    array_each (clock, &ticker->clocks) {
        uint64_t period_ns = jitter_draw_period_ns(&ticker->jitter);

        ioctl(clock->fd, PERF_EVENT_IOC_PERIOD, &period_ns);
    }

    struct error *error = open_missing_clocks(ticker);
    if (error && !ticker->complained)
        log_warning("%s", error->message);
    ticker->complained = error_dismiss(error);
    return ticker->jitter.due_ns;
}

size_t ticker_cpu_count(const struct ticker *ticker)
{
    return ticker->clocks.count;
}
