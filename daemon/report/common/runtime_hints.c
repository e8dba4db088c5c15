#include "report/common/runtime_hints.h"

#include "profile/cut.h"
#include "report/report.h"
#include "unwind/unwind.h"

#define NOTABLE_SHARE 0.05

const char *runtime_hint_for_names(const char *object)
{
    if (strcmp(object, UNWIND_JVM_OBJECT) == 0)
        return "for the names of Java methods, run jcmd PID Compiler.perfmap now, or start java "
               "with "
               "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit";
    if (strcmp(object, UNWIND_V8_OBJECT) == 0)
        return "for the names of JavaScript functions, start node with --perf-basic-prof "
               "--interpreted-frames-native-stack";
    return "for the names of its made code, have the runtime write /tmp/perf-PID.map or a jitdump "
           "file";
}

bool runtime_hint_for(const struct answer *answer, struct buffer *hint)
{
    const struct dictionary *dictionary = &answer->dictionary;
    bool has_made_code = false;

    for (uint32_t id = 1; id < dictionary->codes.count; id++)
        has_made_code |= dictionary_code(dictionary, id)->kind == CODE_JIT;
    if (!has_made_code)
        return false;

    AUTO_FREE uint8_t *cut_of = cut_of_stacks(dictionary);
    AUTO_FREE uint32_t *nameless_in = memory_alloc(dictionary->stacks.count, sizeof *nameless_in);
    double notable = NOTABLE_SHARE * (double)answer->profile.total.weight, unchained = 0,
           nameless = 0;
    uint64_t heaviest = 0;
    uint32_t code = 0;

    /* By the innermost frame of JIT code: a few stubs lack names even with the flag. */
    for (uint32_t id = 1; id < dictionary->stacks.count; id++) {
        const struct frame *frame = dictionary_leaf(dictionary, id);

        nameless_in[id] = nameless_in[dictionary_stack(dictionary, id)->caller];
        if (dictionary_code(dictionary, frame->code)->kind == CODE_JIT)
            nameless_in[id] = frame->flags & FRAME_UNNAMED ? frame->code : 0;
    }
    profile_each (row, &answer->profile) {
        unchained +=
            cut_of[row->key.stack] == CUT_NO_FRAME_POINTER ? (double)row->amount.weight : 0;
        if (!nameless_in[row->key.stack])
            continue;
        nameless += (double)row->amount.weight;
        if (row->amount.weight >= heaviest) {
            heaviest = row->amount.weight;
            code = nameless_in[row->key.stack];
        }
    }
    if (nameless > notable)
        buffer_printf(hint, "%s", runtime_hint_for_names(report_object_name(dictionary, code)));
    if (unchained > notable)
        buffer_printf(
            hint, "%sfor their callers, %s",
            hint->count ? "; " : "Java methods are cut off: ", cuts[CUT_NO_FRAME_POINTER].remedy);
    return hint->count > 0;
}
