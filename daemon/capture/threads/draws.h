/* Which threads a scan reads, of a group that has too many changes to read them all. A group is the
 * threads of one process that have run since the last scan, or its others that are yet to be read.
 * BPF programs include this too. */
#pragma once

#include <linux/types.h>

enum {
    MAX_DRAWS = 64,
    DRAW_EXACT_READS = 4, /* so that a group that has just become small loses nothing */
};

#define DRAW_GROUP(pid, is_unmoved) ((pid) << 1 | (is_unmoved))
#define DRAW_PID(group) ((group) >> 1)

struct draws {
    __u32 reads_per_stride; /* after so many, a group is larger than planned for */
    struct draw_state {
        __u32 group;
        __u32 stride, phase; /* a stride of 0 ends the list */
        __u32 seen, skipped;
        __u32 reads; /* at this stride */
    } of[MAX_DRAWS];
};

enum {
    DRAW_SKIPPED = -1,
    DRAW_EXACT,
    /* The stride of the first thread after the exact ones. It stands for the skipped ones only if
     * the group has shrunk so far that none is drawn. That keeps the total, but is no random
     * choice. */
    DRAW_SPARE = 1,
};

static inline int draw_next(struct draw_state *draw, __u32 reads_per_stride)
{
    __u32 stride = draw->stride;

    if (++draw->seen <= DRAW_EXACT_READS)
        return DRAW_EXACT;
    if (stride > 1 && draw->seen == DRAW_EXACT_READS + 1)
        return DRAW_SPARE;
    if ((draw->seen + draw->phase) % stride) {
        draw->skipped++;
        return DRAW_SKIPPED;
    }
    if (++draw->reads == reads_per_stride) {
        draw->reads = 0;
        draw->stride *= 2;
    }
    return stride > 1 ? (int)stride : DRAW_EXACT;
}

/* Returns one of the constants above, or else that the thread is drawn as one in so many. */
static inline int draws_choose(struct draws *draws, __u32 group)
{
    /* An older verifier sees no end to a loop that compares pointers. */
    for (__u64 i = 0; i < MAX_DRAWS && draws->of[i].stride; i++) {
        if (draws->of[i].group == group)
            return draw_next(&draws->of[i], draws->reads_per_stride);
    }
    return DRAW_EXACT;
}
