#include "report/common/frames.h"

#include "runtime/runtime.h"

struct frame_writer frame_writer_for(const struct answer *answer)
{
    return (struct frame_writer){answer,
                                 memory_alloc(answer->dictionary.frames.count, sizeof(json_t *))};
}

void frame_writer_deinit(struct frame_writer *writer)
{
    for (uint32_t id = 0; id < writer->answer->dictionary.frames.count; id++)
        json_decref(writer->made[id]);
    memory_free(writer->made);
}

const char *frame_kind_name(const struct dictionary *dictionary, const struct frame *frame)
{
    enum code_kind kind = dictionary_code(dictionary, frame->code)->kind;

    if (!code_is_from_runtime(kind))
        return kind == CODE_KERNEL ? "kernel" : "user";

    const struct runtime *runtime = runtime_of_code(dictionary, frame->code);
    return runtime->jit ? "jit" : runtime->name;
}

static json_t *write_frame(const struct answer *answer, const struct frame *frame)
{
    const struct dictionary *dictionary = &answer->dictionary;
    json_t *out = json_pack("{s:o, s:s, s:s}", "function", report_string(answer, frame->name),
                            "object", report_object_name(dictionary, frame->code), "kind",
                            frame_kind_name(dictionary, frame));

    if (frame->file) {
        json_object_set_new(out, "file", report_string(answer, frame->file));
        json_set_count(out, "line", frame->line);
    }
    if (frame->flags & FRAME_INLINED)
        json_object_set_new(out, "inlined", json_true());
    if (frame->flags & FRAME_INFERRED)
        json_object_set_new(out, "inferred", json_true());
    return out;
}

json_t *frame_writer_stack(struct frame_writer *writer, uint32_t stack)
{
    const struct dictionary *dictionary = &writer->answer->dictionary;
    json_t *frames = json_array();

    for (; stack; stack = dictionary_stack(dictionary, stack)->caller) {
        json_t **made = &writer->made[dictionary_stack(dictionary, stack)->frame];

        *made = *made ?: write_frame(writer->answer, dictionary_leaf(dictionary, stack));
        json_array_append(frames, *made);
    }
    return frames;
}
