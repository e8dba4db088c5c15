/* Running totals since the daemon started, for `status` and Prometheus. They only ever rise.
 * One thread adds to them, and any may read. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "base/text.h"
#include "profile/profile.h"
#include "protocol/causes.h"
#include "protocol/cuts.h"

#define OTHER_COMMANDS "other"

struct command_total {
    char comm[TEXT_ESCAPED_SIZE(15)];
    uint64_t user_ns, kernel_ns;     /* in `commands` */
    uint64_t waited_ns[CAUSE_COUNT]; /* in `waiters` */
};

/* The first is OTHER_COMMANDS. */
typedef ARRAY(struct command_total) command_totals;

struct totals {
    uint64_t samples;
    uint64_t by_cut[CUT_COUNT]; /* CUT_NONE counts the complete stacks */
    uint64_t counters[COUNTER_COUNT];
    command_totals commands, waiters;
    struct command_total all; /* as if no command had totals of its own */
};

static inline double totals_whole_share(const struct totals *totals)
{
    return totals->samples ? (double)totals->by_cut[CUT_NONE] / (double)totals->samples : 1;
}

struct live_counters;

/* The `max_commands` that have lately been the heaviest have totals of their own, from when they
 * became so. The rest are counted as OTHER_COMMANDS. */
struct live_counters *live_counters_create(size_t max_commands);
void live_counters_destroy(struct live_counters *live_counters);
void live_counters_set_max_commands(struct live_counters *live_counters, size_t max_commands);

struct counted_sample {
    const char *comm; /* valid UTF-8 */
    int64_t time_ns;
    uint64_t weight_ns;
    bool in_kernel;
    enum cut cut;
};

void live_counters_add(struct live_counters *live_counters, const struct counted_sample *sample);

/* Waiters are ranked apart. Idleness and brief waits weigh nothing, since every process has those.
 */
void live_counters_add_wait(struct live_counters *live_counters, const char *comm, enum cause cause,
                            uint64_t waited_ns, int64_t now_ns);

void live_counters_set_counters(struct live_counters *live_counters,
                                const uint64_t values[COUNTER_COUNT]);

void live_counters_read(struct live_counters *live_counters, struct totals *totals);
void totals_deinit(struct totals *totals);
