/* Enters the kernel's own accounting into the open bucket. Every sample, pass and exit brings a
 * reading of a thread's counters, and the bucket gets what they have risen by. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/map.h"
#include "capture/event.h"
#include "record/ledger.h"

struct accounts {
    struct ledger *ledger;
    int64_t known_since_ns; /* all that a thread born since then has done, it did in our sight */
    bool threads_join;      /* they may enter the scope at any age */
    struct map by_thread;
};

void accounts_deinit(struct accounts *accounts);

/* `sampled_ns` is the CPU time that the profile got along with this reading. */
void accounts_enter(struct accounts *accounts, const struct thread_usage *usage, int64_t time_ns,
                    uint32_t labels, uint64_t sampled_ns);

/* Takes a thread's very last reading, which goes to the labels of the one before. */
void accounts_close(struct accounts *accounts, const struct thread_usage *usage);
