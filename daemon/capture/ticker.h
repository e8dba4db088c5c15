/* One source of samples: a perf event on each online CPU, which runs a BPF program when it fires.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "capture/sideband.h"
#include "capture/source.h"

struct ticker_options {
    enum sample_source source;
    unsigned frequency_hz;
    int program_fd;            /* it gets the source as its cookie */
    struct sideband *sideband; /* SOURCE_CLOCK has it watch the same CPUs, from now on */
};

struct ticker;

/* ERROR_UNAVAILABLE if the machine has no such event. */
MUST_CHECK struct error *ticker_create(const struct ticker_options *options,
                                       struct ticker **ticker);
void ticker_destroy(struct ticker *ticker);
MUST_CHECK struct error *ticker_start(struct ticker *ticker);

/* Changes the periods when that is due, and follows CPUs that come and go. Returns when it wants
 * to be called next. */
int64_t ticker_tend(struct ticker *ticker, int64_t now_ns);

size_t ticker_cpu_count(const struct ticker *ticker);
