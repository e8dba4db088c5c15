/* Finds the stretches of a sampled series in which its rate is not what it otherwise is. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/array.h"
#include "protocol/kinds.h"

/* What one step of a series holds, or several. Only the first two members are judged. */
struct seen {
    double samples, time_ns;
    double weights[PROFILE_WALL + 1];
};

struct shift {
    size_t first, end; /* steps */
    struct seen own;   /* without the shifts that lie within it */
    struct seen usual; /* the level that it left */
    double surprise;
    double threshold; /* what that had to pass, in a series as uneven as this */
    bool is_news;     /* it begins or ends in the window, and is no habit of the time before */
};

typedef ARRAY(struct shift) shift_list;

struct shift_search {
    size_t count;
    size_t first_of_window; /* the steps before it are there only to compare with */
    double threshold;
};

/* How many independent tests a search of that many steps amounts to. */
double shifts_tried(size_t count);

/* Lists those that are beyond chance, and large enough to matter. */
void shifts_find(const struct shift_search *search, const struct seen *steps, shift_list *found);

bool shift_rises(const struct shift *shift);

/* How surprising its series is in the other's stretch, instead of its own. */
double shift_surprise_in(const struct shift *shift, const struct seen *steps,
                         const struct shift *other);

/* Whether its series would have shown the shift even to someone who expected one in the other's
 * stretch: because it fills only a part of that, or reaches well beyond it. */
bool shift_stands_apart(const struct shift *shift, const struct seen *steps, size_t count,
                        const struct shift *other);
