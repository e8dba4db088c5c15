/* Enters events into the open bucket: process events update the picture of who runs what, and each
 * sample is unwound, named and labelled against that picture. Used by one thread. */
#pragma once

#include <stdint.h>

#include "capture/capture.h"
#include "capture/passes.h"
#include "process/cgroups.h"
#include "record/bursts.h"
#include "record/ledger.h"
#include "record/tally.h"
#include "symbol/symbolizer.h"

struct scribe_options {
    int proc_fd;
    uint64_t boot;
    const char *host;
    struct cgroups *cgroups;
    struct ledger *ledger;
    struct tally *tally;
    struct symbolizer *symbolizer; /* may be NULL */
    struct bursts *bursts;
    struct capture *capture;
    bool follows_threads;
    bool threads_join; /* they may enter the scope at any age */
};

struct scribe;

/* Reads the kernel's symbols and the processes that are running at `now`. */
struct scribe *scribe_create(const struct scribe_options *options, struct capture_time now);
void scribe_destroy(struct scribe *scribe);

bool scribe_sees_kernel_names(const struct scribe *scribe);

/* Enters all that the capture and the passes, if any, have until `now`. Returns when the capture
 * wants to be drained next. `is_awaited` says that a query is waiting for the outcome. */
int64_t scribe_drain(struct scribe *scribe, struct passes *passes, struct capture_time now,
                     bool is_awaited);

/* The ledger's `carry_over`, with the scribe as its context. */
void scribe_carry_over(void *context, struct merge *merge);
