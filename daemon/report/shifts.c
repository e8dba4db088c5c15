#include "report/shifts.h"

#include <math.h>

#include "report/rates.h"

#define LEAST_RATIO 1.5
#define MEDIAN_OF_CHI_SQUARED 0.455

enum {
    MAX_SHIFTS = 3
};

/* Running sums, over the slices that no shift has claimed. */
struct sums {
    double samples, chances, weight, time_ns;
};

double shifts_tried(size_t count)
{
    return (double)count * (double)count / 2;
}

static int compare_numbers(const void *left, const void *right)
{
    return COMPARE(*(const double *)left, *(const double *)right);
}

/* Real work is more uneven than chance alone. By the median step from one slice to the next, so
 * that the shifts themselves do not count. */
static double unevenness(const struct shift_search *search, const float *weights)
{
    AUTO_FREE double *steps = memory_alloc(search->count, sizeof *steps);

    for (size_t i = 1; i < search->count; i++)
        steps[i - 1] = rates_surprise(
            (struct tally_over_time){weights[i - 1], search->times_ns[i - 1],
                                     search->grains[i - 1]},
            (struct tally_over_time){weights[i], search->times_ns[i], search->grains[i]});
    qsort(steps, search->count - 1, sizeof *steps, compare_numbers);
    /* With only a few steps, the median may be a shift's. */
    return search->count < 10 ? 1 : fmax(steps[(search->count - 2) / 2] / MEDIAN_OF_CHI_SQUARED, 1);
}

static void add_up(const struct shift_search *search, const float *weights, const bool *is_claimed,
                   struct sums *sums)
{
    for (size_t i = 0; i < search->count; i++) {
        double time_ns = is_claimed[i] ? 0 : search->times_ns[i],
               weight = time_ns > 0 ? weights[i] : 0;

        sums[i + 1] = (struct sums){sums[i].samples + weight / search->grains[i],
                                    sums[i].chances + time_ns / search->grains[i],
                                    sums[i].weight + weight, sums[i].time_ns + time_ns};
    }
}

static struct shift measure(const struct sums *sums, size_t count, size_t first, size_t end)
{
    double weight = sums[end].weight - sums[first].weight;
    double time_ns = sums[end].time_ns - sums[first].time_ns;

    return (struct shift){first, end, weight / time_ns,
                          (sums[count].weight - weight) / (sums[count].time_ns - time_ns)};
}

static struct shift find_best(const struct sums *sums, size_t count, double threshold)
{
    const struct sums all = sums[count];
    struct shift best = {.surprise = threshold};

    for (size_t first = 0; first < count; first++) {
        for (size_t end = first + 1; end <= count; end++) {
            double samples = sums[end].samples - sums[first].samples;
            double chances = sums[end].chances - sums[first].chances, part = chances / all.chances;
            double excess = samples - part * all.samples;

            /* Pearson's statistic is never under half of the one that counts, and has no logarithm.
             */
            if (part <= 0 || part >= 1 ||
                2 * excess * excess < best.surprise * all.samples * part * (1 - part))
                continue;

            double surprise = rates_surprise(
                (struct tally_over_time){samples, chances, 1},
                (struct tally_over_time){all.samples - samples, all.chances - chances, 1});
            if (surprise > best.surprise) {
                best = measure(sums, count, first, end);
                best.surprise = surprise;
            }
        }
    }
    return best;
}

void shifts_find(const struct shift_search *search, const float *weights, shift_list *found)
{
    size_t count = search->count;
    AUTO_FREE bool *is_claimed = memory_alloc(count, sizeof(bool));
    AUTO_FREE struct sums *sums = memory_alloc(count + 1, sizeof *sums);
    double factor = count > 1 ? unevenness(search, weights) : 1;

    for (int round = 0; round < MAX_SHIFTS; round++) {
        add_up(search, weights, is_claimed, sums);

        struct shift shift = find_best(sums, count, search->threshold * factor);
        if (!shift.end)
            return;
        while (sums[shift.first + 1].time_ns == sums[shift.first].time_ns)
            shift.first++;

        /* Of a step, the later side is the change. */
        struct shift later = measure(sums, count, shift.end, count);
        later.surprise = shift.surprise;
        if (sums[shift.first].time_ns == 0 && shift.end >= search->first_of_window)
            shift = later;
        for (size_t i = shift.first; i < shift.end; i++)
            is_claimed[i] = true;

        shift.surprise /= factor;
        if (shift.end > search->first_of_window &&
            fmax(shift.rate, shift.usual_rate) >= LEAST_RATIO * fmin(shift.rate, shift.usual_rate))
            array_push(found, shift);
    }
}
