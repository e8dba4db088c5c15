/* A share's interval holds the truth about 95 times in 100, whatever the samples weigh. */
#include <math.h>

#include "report/common/shares.h"
#include "unit.h"

enum {
    TRIALS = 2000
};

struct batch {
    uint32_t samples;
    uint64_t weight;
};

static double share_of_trials_covered(const struct batch batches[2], double truth, uint64_t *seed)
{
    int covered = 0;

    for (int trial = 0; trial < TRIALS; trial++) {
        struct amount part = {0}, whole = {0};

        for (const struct batch *batch = batches; batch < batches + 2; batch++) {
            struct amount one = {1, batch->weight, (double)batch->weight * (double)batch->weight};

            for (uint32_t i = 0; i < batch->samples; i++) {
                amount_add(&whole, one);
                if (random_below(seed, 1000000) < truth * 1000000)
                    amount_add(&part, one);
            }
        }
        struct interval interval = share_interval(part, whole);
        covered += interval.low <= truth && truth <= interval.high;
    }
    return (double)covered / TRIALS;
}

static void intervals_cover_the_truth(void **state)
{
    static const struct {
        struct batch batches[2];
        double truth;
    } cases[] = {
        {{{100, 52}}, 0.5},           {{{100, 52}}, 0.05},
        {{{1000, 1}}, 0.3},           {{{1000, 1}}, 0.99},
        {{{76, 52}, {1000, 1}}, 0.3}, {{{76, 52}, {1000, 1}}, 0.05},
        {{{19, 52}, {2000, 1}}, 0.5}, {{{300, 1}, {300, 256}}, 0.25},
    };
    uint64_t seed = 11;

    each_case (c, cases) {
        double covered = share_of_trials_covered(c->batches, c->truth, &seed);
        assert_that(fabs(covered - 0.95) <= 5 * sqrt(0.95 * 0.05 / TRIALS), "case %td: %.3f",
                    c - cases, covered);
    }
}

static void nothing_and_all_are_uncertain_too(void **state)
{
    struct amount none = {0}, hundred = {100, 100, 100};
    struct interval of_none = share_interval(none, hundred),
                    of_all = share_interval(hundred, hundred);
    struct interval unknown = share_interval(none, none);

    assert_true(of_none.low < 1e-9 && fabs(of_none.high - 0.037) < 0.001);
    assert_true(of_all.high == 1 && fabs(of_all.low - 0.963) < 0.001);
    assert_true(unknown.low == 0 && unknown.high == 1);
}

static void rounding_in_the_sums_does_not_show(void **state)
{
    struct amount part = {30, 300, 3000};
    struct interval one = share_interval(part, (struct amount){100, 1000, 10000});
    struct interval other = share_interval(part, (struct amount){100, 1000, 10000 + 1e-10});

    assert_true(one.low == other.low && one.high == other.high);
}

GROUP(shares, TEST(intervals_cover_the_truth), TEST(nothing_and_all_are_uncertain_too),
      TEST(rounding_in_the_sums_does_not_show))
