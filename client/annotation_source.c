/* An annotation in source order, with inlined code under the line that brought it in. */
#include <string.h>

#include "annotation.h"
#include "base/file.h"
#include "format.h"
#include "sources.h"

/* Of the function's time. Less is cold, unless nothing has more. */
#define WARM_SHARE 0.005
#define HOT_INSTRUCTION_SHARE 0.02

enum {
    CONTEXT_LINES = 1,
    NUMBER_COLUMNS = 5
};

struct layout {
    const json_t *reply;
    double warm_weight, hot_weight;
};

/* The lines of one function, or one copy of one, that are in one file. */
struct stretch {
    const char *margin;
    const char *file;
    bool has_text;
    json_int_t printed; /* the last line so far; 0 for none */
    json_t *folded;     /* the sum of the rows since then */
};

static void print_lines(const struct layout *layout, const json_t *lines, const char *margin);

static double weight_of(const json_t *row)
{
    return format_weight(row, "") + format_weight(row, "beneath_");
}

static json_int_t line_of(const json_t *row)
{
    return json_integer_value(json_object_get(row, "line"));
}

static void fold(struct stretch *stretch, const json_t *row)
{
    stretch->folded = stretch->folded ?: json_object();
    json_object_update_new(
        stretch->folded,
        json_pack("{s:f, s:f}", "seconds",
                  format_weight(stretch->folded, "") + format_weight(row, ""), "beneath_seconds",
                  format_weight(stretch->folded, "beneath_") + format_weight(row, "beneath_")));
}

static void print_fold(const struct layout *layout, struct stretch *stretch, bool skips_lines)
{
    AUTO_JSON json_t *folded = TAKE(stretch->folded);

    if (weight_of(folded) > 0 || (skips_lines && stretch->has_text))
        annotation_print(layout->reply, folded, "%s%*s", stretch->margin, NUMBER_COLUMNS, "...");
}

/* `row` is NULL for a line that has no code. */
static void print_text(const struct layout *layout, struct stretch *stretch, json_int_t line,
                       const json_t *row)
{
    const char *text = sources_line(layout->reply, stretch->file, line);

    if (!row && (!text || line <= stretch->printed))
        return;
    stretch->has_text |= text != NULL;
    print_fold(layout, stretch, stretch->printed && line > stretch->printed + 1);
    if (line)
        annotation_print(layout->reply, row, "%s%*" JSON_INTEGER_FORMAT "  %s", stretch->margin,
                         NUMBER_COLUMNS, line, text ?: "");
    else
        annotation_print(layout->reply, row, "%s%*s  (code with no line)", stretch->margin,
                         NUMBER_COLUMNS, "-");
    stretch->printed = line;
}

static void print_hot_instructions(const struct layout *layout, const json_t *row,
                                   const char *margin)
{
    const json_t *all = json_object_get(layout->reply, "instructions");
    size_t index;
    json_t *member;

    json_array_foreach (json_object_get(row, "instructions"), index, member) {
        size_t at = (size_t)json_integer_value(member);
        const json_t *instruction = json_array_get(all, at);
        bool is_blamed = json_object_get(json_array_get(all, at + 1), "likely_cost");

        if (weight_of(instruction) >= layout->hot_weight || is_blamed)
            annotation_print_instruction(layout->reply, instruction, margin);
    }
}

static bool is_warm(const struct layout *layout, const json_t *row)
{
    const json_t *all = json_object_get(layout->reply, "instructions");
    size_t index;
    json_t *item;

    /* A slow instruction's samples may all have gone to the next line. */
    json_array_foreach (json_object_get(row, "instructions"), index, item) {
        if (json_object_get(json_array_get(all, (size_t)json_integer_value(item) + 1),
                            "likely_cost"))
            return true;
    }
    json_array_foreach (json_object_get(row, "inlined"), index, item) {
        if (is_warm(layout, item))
            return true;
    }
    return weight_of(row) >= layout->warm_weight;
}

/* Code with no line ends the stretch before it. */
static bool is_same_stretch(const json_t *a, const json_t *b)
{
    return b && json_get_number(a, "copy") == json_get_number(b, "copy") &&
           strcmp(json_get_string(a, "function"), json_get_string(b, "function")) == 0 &&
           (!line_of(b) || strcmp(json_get_string(a, "file"), json_get_string(b, "file")) == 0);
}

/* Rows from `first` up to `end` are one stretch. */
static void print_stretch(const struct layout *layout, const json_t *lines, size_t first,
                          size_t end, const char *margin)
{
    struct stretch stretch = {.margin = margin,
                              .file = json_get_string(json_array_get(lines, first), "file")};
    AUTO_FREE char *deeper = memory_format("%s%*s  | ", margin, NUMBER_COLUMNS, "");
    json_int_t last_warm = -CONTEXT_LINES - 1;

    for (size_t i = first; i < end; i++) {
        const json_t *row = json_array_get(lines, i);
        const json_t *next = i + 1 < end ? json_array_get(lines, i + 1) : NULL;
        json_int_t line = line_of(row);
        bool warm = is_warm(layout, row);
        bool is_context = line <= last_warm + CONTEXT_LINES ||
                          (next && is_warm(layout, next) && line_of(next) <= line + CONTEXT_LINES);

        if (!warm && !(is_context && sources_line(layout->reply, stretch.file, line))) {
            fold(&stretch, row);
            continue;
        }
        if (warm)
            print_text(layout, &stretch, line - CONTEXT_LINES, NULL);
        print_text(layout, &stretch, line, row);
        if (!warm)
            continue;
        last_warm = line;
        print_hot_instructions(layout, row, deeper);
        print_lines(layout, json_object_get(row, "inlined"), deeper);
        if (line && line_of(next) != line + CONTEXT_LINES)
            print_text(layout, &stretch, line + CONTEXT_LINES, NULL);
    }
    print_fold(layout, &stretch, false);
}

static void print_lines(const struct layout *layout, const json_t *lines, const char *margin)
{
    for (size_t first = 0, end; first < json_array_size(lines); first = end) {
        const json_t *row = json_array_get(lines, first);
        bool is_inlined = json_object_get(row, "copy"), has_warm = false, has_time = false;
        const char *file = json_get_string(row, "file");

        for (end = first; is_same_stretch(row, json_array_get(lines, end)); end++) {
            has_warm |= is_warm(layout, json_array_get(lines, end));
            has_time |= weight_of(json_array_get(lines, end)) > 0;
        }
        if (!has_warm && (is_inlined || !has_time))
            continue;
        if (is_inlined)
            annotation_print(layout->reply, NULL, "%s%s #%.0f, inlined from %s", margin,
                             json_get_string(row, "function"), json_get_number(row, "copy"),
                             *file ? file_name_of(file) : "an unknown file");
        else
            annotation_print(layout->reply, NULL, "%s%s%s", json_get_string(row, "function"),
                             *file ? ", in " : "", file);
        print_stretch(layout, lines, first, end, margin);
    }
}

/* What the debug info does not cover is under no row of `lines`. */
static void print_unlisted(const json_t *reply)
{
    AUTO_JSON json_t *unlisted = json_copy(json_object_get(reply, "instructions"));
    struct stretch rest = {.margin = ""};
    size_t index, at;
    json_t *row, *member;

    json_array_foreach (json_object_get(reply, "lines"), index, row) {
        json_array_foreach (json_object_get(row, "instructions"), at, member)
            json_array_set_new(unlisted, (size_t)json_integer_value(member), json_null());
    }
    json_array_foreach (unlisted, index, row) {
        if (weight_of(row) > 0 && !json_array_size(json_object_get(row, "inlined")))
            fold(&rest, row);
    }
    if (rest.folded)
        annotation_print(reply, rest.folded, "in total, on instructions that have no debug info");
    json_decref(rest.folded);
}

void annotation_print_source(const json_t *reply)
{
    const json_t *lines = json_object_get(reply, "lines");
    double total = format_weight(json_object_get(reply, "function"), "total_"), heaviest = 0;
    size_t index;
    json_t *row;

    json_array_foreach (lines, index, row)
        heaviest = weight_of(row) > heaviest ? weight_of(row) : heaviest;

    struct layout layout = {reply, WARM_SHARE * total, HOT_INSTRUCTION_SHARE * total};
    if (heaviest > 0 && heaviest < layout.warm_weight)
        layout.warm_weight = heaviest;
    print_lines(&layout, lines, "");
    print_unlisted(reply);
}
