#include "symbol/naming.h"

#include "base/memory_budget.h"
#include "profile/merge.h"
#include "symbol/demangle.h"

struct naming {
    struct dictionary *dictionary;
    const struct debug_info_set *files;
    enum detail detail;
    id_list readable; /* by the id of a symbol's name; 0 if not yet known */
    struct buffer scratch;

    /* Old frame n becomes the new frames from `starts[n]` up to `starts[n + 1]`, outermost first.
     */
    id_list starts, frames;
};

static uint32_t readable_name(struct naming *naming, uint32_t symbol)
{
    if (demangle_is_plain(dictionary_string(naming->dictionary, symbol)))
        return symbol;
    array_extend(&naming->readable, (size_t)symbol + 1);
    if (!naming->readable.at[symbol]) {
        naming->scratch.count = 0;
        demangle(dictionary_string(naming->dictionary, symbol), &naming->scratch);
        naming->readable.at[symbol] =
            dictionary_add_string(naming->dictionary, buffer_string(&naming->scratch));
    }
    return naming->readable.at[symbol];
}

static uint32_t debug_string(struct naming *naming, const struct debug_info *debug_info,
                             uint32_t id)
{
    return id ? dictionary_add_string(naming->dictionary, debug_info_string(debug_info, id)) : 0;
}

static void add_frame(struct naming *naming, struct frame frame)
{
    enum code_kind kind = dictionary_code(naming->dictionary, frame.code)->kind;

    if (naming->detail != DETAIL_ADDRESSES && kind != CODE_CUT)
        frame.address = frame.offset = 0;
    else if (kind == CODE_KERNEL)
        frame.symbol = frame.name;
    /* A runtime's names are no symbols: the method Water.cold is not a part of Water. */
    if (!(frame.flags & FRAME_UNNAMED) && !code_is_from_runtime(kind))
        frame.name = readable_name(naming, frame.name);
    array_push(&naming->frames, dictionary_add_frame(naming->dictionary, frame));
}

/* Where a file has no lines anyway, only those who read addresses need to know of the blur. */
static void add_blurred(struct naming *naming, struct frame frame,
                        const struct debug_info *debug_info)
{
    uint32_t inlined = frame.inlined;

    frame.inlined = 0;
    if (naming->detail < (debug_info->properties[PROPERTY_LINES] ? DETAIL_LINES : DETAIL_ADDRESSES))
        frame.flags &= ~(uint32_t)FRAME_BLURRED;
    add_frame(naming, frame);
    if (inlined && naming->detail >= DETAIL_LINES)
        add_frame(naming, (struct frame){.address = frame.address,
                                         .code = frame.code,
                                         .name = inlined,
                                         .flags = FRAME_INLINED | FRAME_BLURRED});
}

static void expand_frame(struct naming *naming, struct frame frame)
{
    const struct debug_info *debug_info = &naming->files->by_code.at[frame.code];
    const struct debug_address *noted = debug_info_find_address(debug_info, frame.address);
    uint32_t count = noted ? noted->position_count : 0;
    const struct debug_position *positions =
        count ? &debug_info->positions.at[noted->first_position] : NULL;

    /* A symbol's name comes before the debug info's, which is often an internal alias. */
    if (frame.flags & FRAME_UNNAMED) {
        const struct debug_function *function = debug_info_find_function(debug_info, frame.address);
        uint32_t name = function ? function->name : count ? positions[count - 1].function : 0;

        if (name) {
            frame.name = debug_string(naming, debug_info, name);
            frame.flags &= ~(uint32_t)FRAME_UNNAMED;
        }
    }
    if (frame.flags & FRAME_BLURRED) {
        add_blurred(naming, frame, debug_info);
        return;
    }
    if (!count || naming->detail < DETAIL_LINES) {
        add_frame(naming, frame);
        return;
    }

    for (uint32_t i = count; i-- > 0;) {
        if (i < count - 1) {
            frame.flags |= FRAME_INLINED;
            frame.flags &= ~(uint32_t)FRAME_UNNAMED;
            frame.name = debug_string(naming, debug_info, positions[i].function)
                             ?: dictionary_add_string(naming->dictionary, "[unknown]");
        }
        frame.file = debug_string(naming, debug_info, positions[i].file);
        frame.line = positions[i].line;
        add_frame(naming, frame);
    }
}

uint32_t *naming_apply(struct dictionary *dictionary, const struct debug_info_set *files,
                       enum detail detail, bool joins)
{
    AUTO_TABLE struct table frames = dictionary->frames;
    AUTO_TABLE struct table stacks = dictionary->stacks;
    uint32_t *stack_for = memory_alloc(stacks.count, sizeof *stack_for);
    struct naming naming = {.dictionary = dictionary, .files = files, .detail = detail};

    dictionary->frames = TABLE_OF(struct frame);
    dictionary->stacks = TABLE_OF(struct stack);
    dictionary_add_stack(dictionary, 0, dictionary_add_frame(dictionary, (struct frame){0}));

    array_reserve(&naming.frames, frames.count);
    array_extend(&naming.starts, (size_t)frames.count + 1);
    for (uint32_t id = 1; id < frames.count && memory_budget_allows(0); id++) {
        expand_frame(&naming, *(struct frame *)table_at(&frames, id));
        naming.starts.at[id + 1] = (uint32_t)naming.frames.count;
    }
    for (uint32_t id = 1; id < stacks.count && memory_budget_allows(0); id++) {
        const struct stack *old = table_at(&stacks, id);

        stack_for[id] = stack_for[old->caller];
        for (uint32_t i = naming.starts.at[old->frame]; i < naming.starts.at[old->frame + 1]; i++)
            stack_for[id] = (joins ? dictionary_add_stack : dictionary_repeat_stack)(
                dictionary, stack_for[id], naming.frames.at[i]);
    }
    array_deinit(&naming.readable);
    array_deinit(&naming.starts);
    array_deinit(&naming.frames);
    buffer_deinit(&naming.scratch);
    return stack_for;
}
