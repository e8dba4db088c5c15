#include "query/naming.h"

#include "symbol/demangle.h"

static uint32_t readable_name(struct dictionary *dictionary, uint32_t symbol,
                              struct buffer *scratch)
{
    scratch->count = 0;
    demangle(dictionary_string(dictionary, symbol), scratch);
    return dictionary_add_string(dictionary, buffer_string(scratch));
}

void naming_apply(struct dictionary *dictionary, struct profile *profile)
{
    AUTO_TABLE struct table frames = dictionary->frames;
    AUTO_TABLE struct table stacks = dictionary->stacks;
    AUTO_FREE uint32_t *name_for = memory_alloc(pool_count(&dictionary->strings), sizeof(uint32_t));
    AUTO_FREE uint32_t *frame_for = memory_alloc(frames.count, sizeof(uint32_t));
    AUTO_FREE uint32_t *stack_for = memory_alloc(stacks.count, sizeof(uint32_t));
    AUTO_BUFFER struct buffer scratch = {0};

    dictionary->frames = TABLE_OF(struct frame);
    dictionary->stacks = TABLE_OF(struct stack);
    dictionary_add_stack(dictionary, 0, dictionary_add_frame(dictionary, (struct frame){0}));

    for (uint32_t id = 1; id < frames.count; id++) {
        struct frame frame = *(struct frame *)table_at(&frames, id);

        if (dictionary_code(dictionary, frame.code)->kind != CODE_CUT)
            frame.address = 0;
        if (!(frame.flags & FRAME_UNNAMED))
            frame.name = name_for[frame.name] =
                name_for[frame.name] ?: readable_name(dictionary, frame.name, &scratch);
        frame_for[id] = dictionary_add_frame(dictionary, frame);
    }
    for (uint32_t id = 1; id < stacks.count; id++) {
        const struct stack *stack = table_at(&stacks, id);

        stack_for[id] =
            dictionary_add_stack(dictionary, stack_for[stack->caller], frame_for[stack->frame]);
    }

    struct profile raw = *profile;
    profile_init(profile);
    profile_each (row, &raw)
        profile_add(profile, row->key.labels, stack_for[row->key.stack], row->amount);
    profile_deinit(&raw);
}
