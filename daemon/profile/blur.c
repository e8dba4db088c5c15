#include "profile/blur.h"

struct function {
    struct function_key {
        uint32_t task, code, name;
    } key;
    uint32_t rows;
    uint64_t weight;
    bool is_sharp;
};

struct blur blur_begin(struct merge *merge, const uint32_t *inlined_of)
{
    return (struct blur){merge, inlined_of, TABLE_BY_KEY(struct function)};
}

void blur_deinit(struct blur *blur)
{
    table_clear(&blur->functions);
}

/* NULL for a leaf that is to stay as it is. */
static struct function *function_of(struct blur *blur, const struct row *row)
{
    const struct dictionary *dictionary = blur->merge->from;
    uint32_t id = dictionary_stack(dictionary, row->key.stack)->frame;
    const struct frame *leaf = dictionary_frame(dictionary, id);
    struct function_key key = {dictionary_labels(dictionary, row->key.labels)->of[LABEL_TASK],
                               leaf->code, leaf->name};

    if (!blur->inlined_of || blur->inlined_of[id] == BLUR_NOT_KNOWN || leaf->flags & FRAME_BLURRED)
        return NULL;
    return table_ensure(&blur->functions, &key);
}

void blur_consider(struct blur *blur, const struct row *row)
{
    struct function *function = function_of(blur, row);

    if (function) {
        function->rows++;
        function->weight += row->amount.weight;
    }
}

static int heaviest_first(const void *left, const void *right, void *unused)
{
    const struct function *a = left, *b = right;

    return COMPARE(b->weight, a->weight) ?: memcmp(&a->key, &b->key, sizeof a->key);
}

void blur_choose(struct blur *blur, size_t budget)
{
    table_sort(&blur->functions, heaviest_first, NULL);
    for (size_t i = 0, spent = 0; i < blur->functions.count && spent < budget; i++) {
        struct function *function = table_at(&blur->functions, (uint32_t)i);

        function->is_sharp = true;
        spent += function->rows;
    }
}

uint32_t blur_leaf(struct blur *blur, const struct row *row)
{
    const struct function *function = function_of(blur, row);
    uint32_t id = dictionary_stack(blur->merge->from, row->key.stack)->frame;
    struct frame frame = *dictionary_frame(blur->merge->from, id);

    if (!function || function->is_sharp)
        return merge_frame(blur->merge, id);
    frame.flags |= FRAME_BLURRED;
    frame.inlined = blur->inlined_of[id];
    return merge_frame_value(blur->merge, frame);
}
