/* Carries stacks and labels from one dictionary into another, each word once. */
#pragma once

#include <stdint.h>

#include "base/array.h"
#include "profile/dictionary.h"

typedef ARRAY(uint32_t) id_list;

/* Lets the first address that is met in a function stand for all its others. It always does so for
 * blurred frames. */
struct joiner {
    /* Is asked once about each object of the dictionary that is merged into. May be NULL. */
    bool (*may_join)(void *context, uint32_t code);
    void *context;

    ARRAY(bool) joins;      /* by code */
    struct table functions; /* frames without their addresses */
    id_list frame_of;       /* by function */
};

#define JOINER_ASKING(may_join_, context_) \
    ((struct joiner){(may_join_), (context_), .functions = TABLE_OF(struct frame)})

void joiner_deinit(struct joiner *joiner);

struct merge {
    const struct dictionary *from; /* may grow between calls */
    struct dictionary *into;
    bool repeats_stacks;   /* which is faster than looking for those that are there already */
    struct joiner *joiner; /* may be NULL */

    /* New id by old id; 0 if not yet known. */
    id_list strings, codes, frames, stacks, tasks, labels;
    id_list path;
};

#define MERGE_BETWEEN(from_, into_) ((struct merge){.from = (from_), .into = (into_)})

void merge_deinit(struct merge *merge);

/* Begins again, and keeps the memory. */
void merge_reset(struct merge *merge, const struct dictionary *from, struct dictionary *into);

uint32_t merge_labels(struct merge *merge, uint32_t id);
uint32_t merge_frame(struct merge *merge, uint32_t id);
uint32_t merge_stack(struct merge *merge, uint32_t stack);

/* Carries only the kernel's frames and the innermost user frame, and puts them on `root`. */
uint32_t merge_stack_top(struct merge *merge, uint32_t stack, uint32_t root);

/* For words that are in no dictionary yet. The second rewrites the labels, and does not add them.
 */
uint32_t merge_frame_value(struct merge *merge, struct frame frame);
void merge_label_values(struct merge *merge, struct labels *labels);
