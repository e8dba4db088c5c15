#include "capture/threads/draw_plan.h"

#include <sys/param.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/random.h"

/* A smaller one is always read whole. */
enum {
    LEAST_DRAWN_GROUP = 32
};

struct group {
    uint32_t key;
    uint32_t reads, skipped;
};

static uint32_t size_of(const struct group *group)
{
    return group->reads + group->skipped;
}

static int largest_first(const void *left, const void *right, void *unused)
{
    return COMPARE(size_of(right), size_of(left));
}

void draw_plan_init(struct draw_plan *plan)
{
    *plan = (struct draw_plan){TABLE_BY_KEY(struct group), (uint64_t)clock_monotonic_ns()};
}

void draw_plan_deinit(struct draw_plan *plan)
{
    table_clear(&plan->groups);
}

static bool has_draw(const struct draws *draws, size_t count, uint32_t key)
{
    while (count && draws->of[count - 1].group != key)
        count--;
    return count;
}

static struct draw_state plan_group(struct draw_plan *plan, uint32_t key, uint32_t allowed_reads)
{
    const struct group *group = table_find(&plan->groups, &key);
    uint32_t size = group && size_of(group) >= LEAST_DRAWN_GROUP ? size_of(group) : 0;

    return (struct draw_state){key, MAX(size / allowed_reads, 1),
                               (uint32_t)(random_next(&plan->random) % INT32_MAX)};
}

/* Threads pass between the two groups of their process, by thousands if they wake about as often as
 * they are scanned. So if one group is large, both get a draw. */
void draw_plan_begin(struct draw_plan *plan, const struct thread_scanner *scanner,
                     struct draws *draws)
{
    uint32_t allowed = scanner->allowed_reads;
    size_t count = 0;

    *draws = (struct draws){MAX(2 * allowed, LEAST_DRAWN_GROUP)};
    if (allowed)
        table_sort(&plan->groups, largest_first, NULL);
    table_each (const struct group, group, &plan->groups) {
        if (!allowed || count == MAX_DRAWS || size_of(group) < LEAST_DRAWN_GROUP)
            break;
        if (has_draw(draws, count, group->key))
            continue;
        draws->of[count++] = plan_group(plan, DRAW_GROUP(DRAW_PID(group->key), false), allowed);
        draws->of[count++] = plan_group(plan, DRAW_GROUP(DRAW_PID(group->key), true), allowed);
    }
    table_reset(&plan->groups);
}

void draw_plan_count(struct draw_plan *plan, uint32_t group)
{
    ((struct group *)table_ensure(&plan->groups, &group))->reads++;
}

void draw_plan_end(struct draw_plan *plan, struct thread_scanner *scanner,
                   const struct draws *draws, struct event_sink sink)
{
    for (const struct draw_state *draw = draws->of; draw < draws->of + MAX_DRAWS; draw++) {
        if (!draw->skipped)
            continue;
        ((struct group *)table_ensure(&plan->groups, &draw->group))->skipped = draw->skipped;
        sink.handle(sink.context, &(struct event){.type = EVENT_SKIPPED,
                                                  .time_ns = clock_monotonic_ns(),
                                                  .pid = DRAW_PID(draw->group),
                                                  .skipped = {draw->group, draw->skipped}});
    }
    scanner->most_reads = 0;
    table_each (const struct group, group, &plan->groups) {
        if (size_of(group) >= LEAST_DRAWN_GROUP)
            scanner->most_reads = MAX(scanner->most_reads, group->reads);
    }
}
