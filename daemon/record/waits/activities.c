#include "record/waits/activities.h"

#include <sys/param.h>

#include "base/clock.h"
#include "protocol/causes.h"

#define LEAST_CARRIED_NS NS_PER_S
#define LEAST_CARRIED_SHARE 0.2

void blocker_carry_over(struct blocker *by, struct merge *merge)
{
    by->who = merge_labels(merge, by->who);
    by->peer = merge_labels(merge, by->peer);
    by->stack = merge_stack(merge, by->stack);
}

/* The most that it can be of a wait that ends now. */
static double share_of(const struct activity *activity, int64_t now_ns)
{
    return (double)(activity->until_ns - activity->since_ns) /
           (double)MAX(now_ns - activity->since_ns, 1);
}

void activities_begin(struct activities *activities, struct activity activity)
{
    struct activity *latest = &activities->latest, *least = activities->earlier;

    if (latest->since_ns && latest->cause == activity.cause &&
        (activity.cause == CAUSE_CPU || latest->stack == activity.stack)) {
        latest->stack = activity.stack;
        return;
    }
    for (struct activity *other = least + 1;
         other < activities->earlier + COUNT_OF(activities->earlier); other++) {
        if (share_of(other, activity.since_ns) < share_of(least, activity.since_ns))
            least = other;
    }
    activity.since_ns = MAX(activity.since_ns, latest->since_ns);
    latest->until_ns = activity.since_ns;
    if (latest->since_ns)
        *least = *latest;
    *latest = activity;
}

const struct activity *activities_find(const struct activities *activities, int64_t since_ns,
                                       int64_t until_ns)
{
    const struct activity *most = NULL;
    int64_t most_ns = 0;

    for (size_t i = 0; i < ACTIVITIES_KEPT; i++) {
        const struct activity *activity = i ? &activities->earlier[i - 1] : &activities->latest;
        int64_t shared_ns =
            MIN(activity->until_ns ?: until_ns, until_ns) - MAX(activity->since_ns, since_ns);

        if (activity->since_ns && shared_ns > most_ns) {
            most = activity;
            most_ns = shared_ns;
        }
    }
    return most;
}

void activities_carry_over(struct activities *activities, struct merge *merge, int64_t now_ns)
{
    blocker_carry_over(&activities->latest.by, merge);
    for (struct activity *activity = activities->earlier;
         activity < activities->earlier + COUNT_OF(activities->earlier); activity++) {
        if (activity->until_ns - activity->since_ns < LEAST_CARRIED_NS ||
            share_of(activity, now_ns) < LEAST_CARRIED_SHARE)
            *activity = (struct activity){0};
        activity->stack = merge_stack(merge, activity->stack);
        blocker_carry_over(&activity->by, merge);
    }
}
