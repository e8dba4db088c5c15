#include "report/common/shares.h"

#include <math.h>

#define Z_95 1.96

/* Finer digits depend on the order in which the variances were added up. */
#define INTERVAL_STEPS 1e9

double share_of_count(uint64_t part, uint64_t whole)
{
    return whole ? (double)part / (double)whole : 0;
}

double share_of(struct amount part, struct amount whole)
{
    return share_of_count(part.weight, whole.weight);
}

double share_effective_samples(struct amount amount)
{
    return amount.variance > 0 ? (double)amount.weight * (double)amount.weight / amount.variance
                               : 0;
}

struct interval share_interval(struct amount part, struct amount whole)
{
    double p = share_of(part, whole), n = share_effective_samples(whole);

    if (n <= 0)
        return (struct interval){0, 1};
    /* The part's samples may be heavier than the others. That they are lighter proves nothing about
     * heavy ones that it could have had. */
    if (p > 0 && p < 1) {
        double variance =
            (1 - p) * (1 - p) * part.variance + p * p * (whole.variance - part.variance);

        n = fmin(n, p * (1 - p) * (double)whole.weight * (double)whole.weight / variance);
    }

    double pull = Z_95 * Z_95 / n, middle = (p + pull / 2) / (1 + pull);
    double reach = Z_95 * sqrt(p * (1 - p) / n + pull / (4 * n)) / (1 + pull);
    double low = floor((middle - reach) * INTERVAL_STEPS) / INTERVAL_STEPS;
    double high = ceil((middle + reach) * INTERVAL_STEPS) / INTERVAL_STEPS;
    return (struct interval){fmax(fmin(low, p), 0), fmin(fmax(high, p), 1)};
}

double share_margin_of_half(double samples)
{
    return Z_95 / 2 / sqrt(samples + Z_95 * Z_95);
}
