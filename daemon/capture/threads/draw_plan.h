/* Plans each scan's draws from the sizes that the groups had in the scan before. */
#pragma once

#include "base/table.h"
#include "capture/threads/draws.h"
#include "capture/threads/scanner.h"

struct draw_plan {
    struct table groups;
    uint64_t random;
};

void draw_plan_init(struct draw_plan *plan);
void draw_plan_deinit(struct draw_plan *plan);

/* Before a scan. */
void draw_plan_begin(struct draw_plan *plan, const struct thread_scanner *scanner,
                     struct draws *draws);

/* Of a thread that draws_choose() has not skipped. */
static inline struct drawn drawn_of(uint32_t group, int outcome)
{
    return (struct drawn){outcome == DRAW_EXACT ? 0 : group, (uint32_t)outcome};
}

/* For each thread that the scan reads. */
void draw_plan_count(struct draw_plan *plan, uint32_t group);

/* Reports what was skipped, and sets the scanner's `most_reads`. */
void draw_plan_end(struct draw_plan *plan, struct thread_scanner *scanner,
                   const struct draws *draws, struct event_sink sink);
