/* Finds the stretches of a sampled series in which its rate is not what it is in the rest. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/array.h"

struct shift {
    size_t first, end; /* slices */
    double rate, usual_rate;
    double surprise;
};

typedef ARRAY(struct shift) shift_list;

struct shift_search {
    size_t count;
    const double *times_ns;
    const double *grains;   /* what a sample weighs in each slice */
    size_t first_of_window; /* the slices before it are there only to compare with */
    double threshold;
};

/* How many stretches are tried in a series of that length. */
double shifts_tried(size_t count);

/* Adds the few that are most surprising, if they are beyond chance and large enough to matter. */
void shifts_find(const struct shift_search *search, const float *weights, shift_list *found);
