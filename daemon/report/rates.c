#include "report/rates.h"

#include <math.h>

static double grain_of(struct amount amount)
{
    return amount.weight ? amount.variance / (double)amount.weight : 0;
}

double rates_grain(const struct answer *answer, struct amount part)
{
    double usual = grain_of(answer->selected)
                       ?: kind_is_time(answer->kind) ? (double)answer->longest_period_ns
                                                     : 0;

    return fmax(fmax(grain_of(part), usual), 1);
}

static double term(double count, double expected)
{
    return count > 0 ? count * log(count / expected) : 0;
}

double rates_surprise(struct tally_over_time a, struct tally_over_time b)
{
    double count = a.weight / a.grain, all = count + b.weight / b.grain;
    double chances = a.time_ns / a.grain, other_chances = b.time_ns / b.grain;

    if (chances <= 0 || other_chances <= 0)
        return 0;

    double expected = all * chances / (chances + other_chances);
    if (fabs(count - expected) <= 0.5)
        return 0;
    count += count > expected ? -0.5 : 0.5;
    return 2 * (term(count, expected) + term(all - count, all - expected));
}

double rates_threshold(double tests, double probability)
{
    double low = 0, high = 1000;

    while (high - low > 0.01) {
        double middle = (low + high) / 2;

        *(erfc(sqrt(middle / 2)) * fmax(tests, 1) > probability ? &low : &high) = middle;
    }
    return high;
}
