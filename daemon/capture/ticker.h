/* The sampling clocks: one perf event on each online CPU, which runs a BPF program at every tick.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "capture/sideband.h"

struct ticker;

/* Has `sideband` watch the same CPUs, from now on. */
MUST_CHECK struct error *ticker_create(unsigned frequency_hz, int program_fd,
                                       struct sideband *sideband, struct ticker **ticker);
void ticker_destroy(struct ticker *ticker);
MUST_CHECK struct error *ticker_start(struct ticker *ticker);

/* Changes the periods when that is due, and follows CPUs that come and go. Returns when it wants
 * to be called next. */
int64_t ticker_tend(struct ticker *ticker, int64_t now_ns);

size_t ticker_cpu_count(const struct ticker *ticker);
