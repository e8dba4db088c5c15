#include "report/common/runtime_hints.h"

#include "profile/cut.h"
#include "report/report.h"
#include "runtime/runtime.h"

#define NOTABLE_SHARE 0.05

/* The time that one sort of hint would help, and the code that has its heaviest row. */
struct need {
    uint64_t weight, heaviest;
    uint32_t code;
};

static void add_need(struct need *need, uint32_t code, uint64_t weight)
{
    need->weight += weight;
    if (weight >= need->heaviest) {
        need->heaviest = weight;
        need->code = code;
    }
}

static const struct jit_compiler *compiler_in_need(const struct answer *answer, struct need need)
{
    return (double)need.weight > NOTABLE_SHARE * (double)answer->profile.total.weight
               ? runtime_of_code(&answer->dictionary, need.code)->jit
               : NULL;
}

bool runtime_hint_for(const struct answer *answer, struct buffer *hint)
{
    const struct dictionary *dictionary = &answer->dictionary;
    struct need names = {0}, callers = {0};
    const struct jit_compiler *jit;
    bool has_jit_code = false;

    for (uint32_t id = 1; id < dictionary->codes.count; id++)
        has_jit_code |= dictionary_code(dictionary, id)->kind == CODE_JIT;
    if (!has_jit_code)
        return false;

    /* It goes by the innermost frame of JIT code: a few stubs lack names even with the flag. */
    AUTO_FREE uint8_t *cut_of = cut_of_stacks(dictionary);
    AUTO_FREE uint32_t *innermost = memory_alloc(dictionary->stacks.count, sizeof *innermost);
    for (uint32_t id = 1; id < dictionary->stacks.count; id++) {
        const struct stack *stack = dictionary_stack(dictionary, id);

        innermost[id] = dictionary_leaf_kind(dictionary, id) == CODE_JIT ? stack->frame
                                                                         : innermost[stack->caller];
    }
    profile_each (row, &answer->profile) {
        const struct frame *frame = dictionary_frame(dictionary, innermost[row->key.stack]);

        if (frame->flags & FRAME_UNNAMED)
            add_need(&names, frame->code, row->amount.weight);
        if (frame->code && cut_of[row->key.stack] == CUT_NO_FRAME_POINTER)
            add_need(&callers, frame->code, row->amount.weight);
    }

    if ((jit = compiler_in_need(answer, names)))
        buffer_printf(hint, "%s", jit->hint_for_names);
    if ((jit = compiler_in_need(answer, callers)) && jit->hint_for_callers)
        buffer_printf(hint, "%s%s", hint->count ? "; " : "", jit->hint_for_callers);
    return hint->count > 0;
}
