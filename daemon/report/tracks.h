/* Splits a series into all that might change in it: for each command, the time of each function, of
 * each kind of wait, and of each system call. */
#pragma once

#include "protocol/causes.h"
#include "report/series.h"
#include "report/shifts.h"

enum track_sort {
    TRACK_TOTAL, /* a function with what it calls; with no function, the command's CPU time */
    TRACK_SELF,  /* without what it calls; only for a command that has folded stacks */
    TRACK_WAIT,  /* a cause, with its system call or else its kernel function */

    /* A system call from one caller, on a CPU and waiting. A brief change may have too few samples
     * of either to show, and there are so few of these that less evidence is enough. */
    TRACK_CALL,
    TRACK_SORTS
};

struct track {
    struct track_key {
        uint32_t sort, cause;
        uint32_t comm, function, caller; /* see tracks_name() */
    } key;
    uint32_t depth;
    struct amount amounts[PROFILE_WALL + 1];
    enum cause main_wait;
    uint64_t main_wait_weight;
    const struct row *counted_for;
};

struct track_step {
    int64_t key; /* its number since the epoch */
    struct span span;
    const struct slice *slices[PROFILE_WALL + 1]; /* NULL where that kind was not recorded */
};

struct tracks {
    struct track_source {
        const struct answer *answer;
        uint32_t *name_of;   /* by string; 0 until it is needed */
        uint32_t *caller_of; /* by stack: a name + 1, or 0 until it is needed */
        struct table foldings;
    } sources[PROFILE_WALL + 1];
    struct pool names;
    struct table steps;
    struct table table; /* those with enough samples to tell anything */
    float *weights;     /* by track, step and kind */
};

/* They keep pointing to the series, whose step is `step_ms`. */
void tracks_init(struct tracks *tracks, const struct series *series, int64_t step_ms);
void tracks_deinit(struct tracks *tracks);

static inline const char *tracks_name(const struct tracks *tracks, uint32_t name)
{
    return pool_at(&tracks->names, name);
}

static inline const struct track_step *tracks_step(const struct tracks *tracks, size_t step)
{
    return table_at(&tracks->steps, (uint32_t)step);
}

/* The most of a command's time that has lost its callers to a roll-up, in any one step. */
double tracks_folded_rate(const struct tracks *tracks, enum profile_kind kind, uint32_t comm);

/* Fills one for each step. */
void tracks_read(const struct tracks *tracks, const struct track *track, struct seen *steps);

/* Whether a row of that kind counts towards the track. */
bool tracks_takes(struct tracks *tracks, const struct track *track, enum profile_kind kind,
                  const struct row *row);
