/* Keeps each thread's last known state, and at the end of each pass charges the time since the one
 * before to the open bucket's wall profile. */
#pragma once

#include <stdint.h>

#include "capture/event.h"
#include "process/throttling.h"
#include "profile/merge.h"
#include "record/accounts.h"
#include "record/clerk.h"
#include "record/ledger.h"
#include "record/tally.h"

struct threads_options {
    struct ledger *ledger;
    struct clerk *clerk;
    struct tally *tally;
    struct throttling *throttling;
    struct accounts *accounts;
};

struct threads;

struct threads *threads_create(const struct threads_options *options);
void threads_destroy(struct threads *threads);

/* Takes the events of a pass, from EVENT_PASS to EVENT_PASS_END. */
void threads_enter(struct threads *threads, const struct event *event);

/* A pass cannot see where a thread runs, so its running time goes to the stack of a CPU sample. */
void threads_note_sample(struct threads *threads, const struct event *sample, uint64_t weight_ns,
                         struct entry entry);

/* Moves the ids that it keeps over to a new dictionary. */
void threads_carry_over(struct threads *threads, struct merge *merge);
