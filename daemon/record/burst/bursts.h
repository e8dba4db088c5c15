/* Bursts: for a bounded time, some processes are sampled faster, or by another event.
 *
 * The usual clock goes on meanwhile. Each moment of a thread's time belongs to one clock, the fast
 * one if a burst covers it, so totals stay right. Used by one thread. */
#pragma once

#include <stdint.h>

#include "base/json.h"
#include "capture/capture.h"
#include "profile/filter.h"
#include "protocol/kinds.h"

struct burst_request {
    enum profile_kind kind;
    unsigned frequency_hz;
    int64_t duration_ns;  /* 0 for as long as is allowed */
    const json_t *params; /* normalized; its selectors say who is covered */
    struct rights rights;
    uint32_t command_pid; /* the burst ends with this process; 0 for none */
};

struct burst_info {
    uint32_t id;
    uint32_t uid;
    enum profile_kind kind;
    unsigned frequency_hz;
    struct span span;
};

typedef ARRAY(struct burst_info) burst_list;

struct bursts;

struct bursts *bursts_create(struct capture *capture, unsigned usual_frequency_hz);
void bursts_destroy(struct bursts *bursts);

MUST_CHECK struct error *bursts_begin(struct bursts *bursts, const struct burst_request *request,
                                      struct burst_info *info);
MUST_CHECK struct error *bursts_end(struct bursts *bursts, uint32_t id, struct rights rights,
                                    struct burst_info *info);

/* To be called after a drain. Ends those whose time is up or whose command has ended, and returns
 * when to call it next. */
int64_t bursts_update(struct bursts *bursts, int64_t drained_ns);

/* Adds those that are under way. */
void bursts_list(const struct bursts *bursts, burst_list *list);

/* How much of a sample's weight counts, and for which kind. 0 if it is to be dropped. */
uint64_t bursts_weigh(struct bursts *bursts, const struct event *event,
                      const struct dictionary *dictionary, uint32_t labels,
                      enum profile_kind *kind);
