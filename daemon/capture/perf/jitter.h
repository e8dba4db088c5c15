/* Keeps the sampling clock from falling into step with periodic work, by changing its period by up
 * to a tenth at random moments. A fixed period, or changes on a fixed timer, would not. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct jitter {
    int64_t nominal_ns;
    int64_t due_ns;
};

struct jitter jitter_start(unsigned frequency_hz, int64_t now_ns);

/* Whether it is time for a change. */
bool jitter_is_due(struct jitter *jitter, int64_t now_ns);

uint64_t jitter_draw_period_ns(const struct jitter *jitter);

/* A random number, evenly within `spread` of `middle`. */
int64_t jitter_around(int64_t middle, int64_t spread);
