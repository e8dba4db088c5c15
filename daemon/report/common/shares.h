/* Shares of a sampled whole, and how far chance may have moved them. */
#pragma once

#include "profile/profile.h"

struct interval {
    double low, high;
};

/* Both give 0 if the whole is empty. */
double share_of_count(uint64_t part, uint64_t whole);
double share_of(struct amount part, struct amount whole);

/* Wilson's 95% interval. Samples of unequal weight, as around a burst, count as fewer. */
struct interval share_interval(struct amount part, struct amount whole);

/* How many samples of equal weight would tell as much. */
double share_effective_samples(struct amount amount);

/* How far a share of one half may be off, with so many. */
double share_margin_of_half(double samples);
