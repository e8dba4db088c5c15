/* An annotation in address order. */
#include <string.h>

#include "annotation.h"
#include "base/file.h"
#include "format.h"

static void describe_position(const json_t *instruction, struct buffer *text)
{
    const json_t *chain = json_object_get(instruction, "inlined");
    size_t index;
    json_t *position;

    if (json_array_size(chain) == 0 && json_get_number(instruction, "line") > 0)
        buffer_printf(text, "%s:%.0f", file_name_of(json_get_string(instruction, "file")),
                      json_get_number(instruction, "line"));
    json_array_foreach (chain, index, position) {
        buffer_printf(text, "%s%s:%.0f in %s", index ? ", at " : "",
                      file_name_of(json_get_string(position, "file")),
                      json_get_number(position, "line"), json_get_string(position, "function"));
        if (json_object_get(position, "copy"))
            buffer_printf(text, " #%.0f", json_get_number(position, "copy"));
    }
}

static bool is_same_position(const json_t *a, const json_t *b)
{
    static const char *const keys[] = {"file", "line", "inlined"};

    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (!json_equal(json_object_get(a, keys[i]), json_object_get(b, keys[i])))
            return false;
    }
    return true;
}

/* Marks where jumps land, and which way each goes. */
static const char *margin_for(const json_t *instruction, const json_t *targets)
{
    uint64_t address = strtoull(json_get_string(instruction, "address"), NULL, 16);
    uint64_t target = strtoull(json_get_string(instruction, "target"), NULL, 16);
    bool is_target = json_object_get(targets, json_get_string(instruction, "address"));

    if (!json_object_get(instruction, "target") || json_object_get(instruction, "target_name") ||
        strncmp(json_get_string(instruction, "text"), "call", strlen("call")) == 0)
        return is_target ? ">  " : "   ";
    if (target <= address)
        return is_target ? ">^ " : " ^ ";
    return is_target ? ">v " : " v ";
}

void annotation_print_assembly(const json_t *reply)
{
    const json_t *instructions = json_object_get(reply, "instructions"), *before = NULL;
    AUTO_JSON json_t *targets = json_object();
    size_t index;
    json_t *instruction;

    json_array_foreach (instructions, index, instruction)
        json_object_set_new(targets, json_get_string(instruction, "target"), json_true());
    json_array_foreach (instructions, index, instruction) {
        bool starts_part = json_object_get(instruction, "symbol");
        AUTO_BUFFER struct buffer position = {0};

        if (starts_part)
            annotation_print(reply, NULL, "%s:", json_get_string(instruction, "symbol"));
        describe_position(instruction, &position);
        if ((starts_part || !is_same_position(instruction, before)) &&
            (position.count || json_get_number(before, "line") > 0))
            annotation_print(reply, NULL, "%s",
                             position.count ? buffer_string(&position) : "no line");
        annotation_print_instruction(reply, instruction, margin_for(instruction, targets));
        before = instruction;
    }
}
