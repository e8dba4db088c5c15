#include "query/coverage.h"

#include <sys/param.h>

/* The open bucket ends on the recorder's reading of the clock, and the window on the query's. */
#define SLACK_MS 300

void coverage_deinit(struct coverage *coverage)
{
    array_deinit(&coverage->stretches);
    array_deinit(&coverage->gaps);
}

void coverage_add(struct coverage *coverage, struct span span, int64_t run)
{
    size_t count = coverage->stretches.count;
    struct stretch *last = count ? &coverage->stretches.at[count - 1] : NULL;

    coverage->recorded_ms += span.until_ms - span.since_ms;
    if (last && last->run == run && last->span.until_ms == span.since_ms)
        last->span.until_ms = span.until_ms;
    else
        array_push(&coverage->stretches, (struct stretch){span, run});
}

static int compare_stretches(const void *left, const void *right)
{
    return COMPARE(((const struct stretch *)left)->span.since_ms,
                   ((const struct stretch *)right)->span.since_ms);
}

void coverage_finish(struct coverage *coverage, struct span asked, int64_t now_ms)
{
    const struct stretch *before = NULL;
    int64_t reached_ms = asked.since_ms;

    coverage->window = asked;
    array_sort(&coverage->stretches, compare_stretches);
    array_each (stretch, &coverage->stretches) {
        if (stretch->span.since_ms > reached_ms) {
            enum gap_cause cause = !before                       ? GAP_NO_RECORD
                                   : before->run == stretch->run ? GAP_INTERRUPTED
                                                                 : GAP_NOT_RUNNING;

            array_push(&coverage->gaps, (struct gap){{reached_ms, stretch->span.since_ms}, cause});
        }
        reached_ms = MAX(reached_ms, stretch->span.until_ms);
        coverage->window.since_ms = MIN(coverage->window.since_ms, stretch->span.since_ms);
        before = stretch;
    }
    coverage->window.until_ms = MAX(asked.until_ms, reached_ms);

    int64_t end_ms = MIN(asked.until_ms, now_ms);
    if (end_ms - reached_ms > (before ? SLACK_MS : 0))
        array_push(&coverage->gaps, (struct gap){{reached_ms, end_ms}, GAP_NO_RECORD});
}

const char *gap_cause_name(enum gap_cause cause)
{
    static const char *const names[] = {[GAP_NO_RECORD] = "no_record",
                                        [GAP_NOT_RUNNING] = "not_running",
                                        [GAP_INTERRUPTED] = "interrupted"};

    return names[cause];
}
