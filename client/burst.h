/* The two commands that run a burst, and then show `top` for it. */
#pragma once

#include "base/error.h"
#include "options.h"

/* Waits for the burst's end. An interrupt ends it early. */
MUST_CHECK struct error *burst_run(const struct options *options);

/* Sets `status` to the command's if it was run, even when this fails afterwards. */
MUST_CHECK struct error *record_run(const struct options *options, int *status);

/* What they share. `reply` is that of the burst's start, and `params` choose its processes. */
MUST_CHECK struct error *burst_finish(const struct options *options, const json_t *params,
                                      json_t *reply, bool is_over);
