/* Splits a series into all that might change in it: for each command, the time of each function, of
 * each kind of wait, and of each system call. */
#pragma once

#include "protocol/causes.h"
#include "report/common/series.h"
#include "report/compare/changepoints.h"

enum series_type {
    SERIES_TOTAL, /* a function with what it calls; with no function, the command's CPU time */
    SERIES_SELF,  /* without what it calls; only for a command that has folded stacks */
    SERIES_WAIT,  /* a cause, with its system call or else its kernel function */

    /* A system call from one caller, on a CPU and waiting. A brief change may have too few samples
     * of either to show, and there are so few of these that less evidence is enough. */
    SERIES_CALL,
    SERIES_TYPE_COUNT
};

struct series_entry {
    struct series_key {
        uint32_t sort, cause;
        uint32_t comm, function, caller; /* see function_series_name() */
    } key;
    uint32_t depth;
    struct amount amounts[PROFILE_WALL + 1];
    enum cause main_wait;
    uint64_t main_wait_weight;
    const struct row *counted_for;
};

struct series_step {
    int64_t key; /* its number since the epoch */
    struct span span;
    const struct slice *slices[PROFILE_WALL + 1]; /* NULL where that kind was not recorded */
};

struct function_series {
    struct series_source {
        const struct answer *answer;
        uint32_t *name_of;   /* by string; 0 until it is needed */
        uint32_t *caller_of; /* by stack: a name + 1, or 0 until it is needed */
        struct table foldings;
    } sources[PROFILE_WALL + 1];
    struct pool names;
    struct table steps;
    struct table table; /* those with enough samples to tell anything */
    float *weights;     /* by series, step and kind */
};

/* They keep pointing to the series, whose step is `step_ms`. */
void function_series_init(struct function_series *all_series, const struct series *series,
                          int64_t step_ms);
void function_series_deinit(struct function_series *all_series);

static inline const char *function_series_name(const struct function_series *all_series,
                                               uint32_t name)
{
    return pool_at(&all_series->names, name);
}

static inline const struct series_step *
function_series_step(const struct function_series *all_series, size_t step)
{
    return table_at(&all_series->steps, (uint32_t)step);
}

/* The most of a command's time that has lost its callers to a roll-up, in any one step. */
double function_series_folded_rate(const struct function_series *all_series, enum profile_kind kind,
                                   uint32_t comm);

/* Fills one for each step. */
void function_series_read(const struct function_series *all_series,
                          const struct series_entry *entry, struct seen *steps);

/* Whether a row of that kind counts towards the series. */
bool function_series_takes(struct function_series *all_series, const struct series_entry *entry,
                           enum profile_kind kind, const struct row *row);
