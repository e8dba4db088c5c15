/* What changed in a series, in which command, and the function or wait that explains it best. */
#pragma once

#include "protocol/causes.h"
#include "query/query.h"

struct change {
    const struct answer *answer; /* whose strings these are */
    uint32_t comm;
    enum cause cause;  /* CAUSE_CPU for a function's time */
    uint32_t function; /* for a wait, its system call or else its kernel function */
    uint32_t under;    /* a caller of it that explains as much, or 0 */
    uint32_t depth;

    struct span span;
    double rate, usual_rate, surprise;
};

typedef ARRAY(struct change) change_list;

/* Adds one change for each function or wait that shifts. Slices before `since_ms` are the baseline.
 */
void changes_find(const struct answer *answer, int64_t since_ms, change_list *changes);

/* A change shows in the function's callers and callees too, and in the work that it displaces. This
 * keeps one for each, and puts the largest rise first. */
void changes_condense(change_list *changes);

/* The function or wait that a row of wall time is in, as a change has it. */
uint32_t changes_wait_name(const struct dictionary *dictionary, uint32_t labels);
