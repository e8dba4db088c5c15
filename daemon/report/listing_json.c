#include "report/listing_json.h"

#include <inttypes.h>

#include "report/list.h"
#include "report/report.h"
#include "symbol/demangle.h"

/* An instruction needs this much of the function's own time for a note on what it follows. */
#define NOTABLE_SHARE 0.05
enum {
    NOTABLE_SAMPLES = 5,
    MAX_INLINE_DEPTH = 60 /* in the tree: JSON parsers refuse much deeper nesting */
};

struct writer {
    const struct listing *listing;
    const struct answer *answer;
    id_list in_source_order;
    json_t **members; /* by line: the indices of its instructions */
};

static json_t *write_address(uint64_t address)
{
    return json_sprintf("0x%" PRIx64, address);
}

static json_t *write_string(const struct writer *writer, uint32_t id)
{
    return json_string(listing_string(writer->listing, id));
}

static void set_cost(json_t *row, const struct answer *answer, const struct listing_cost *cost)
{
    json_set_count(row, "samples", cost->self.samples);
    report_set_weight(row, answer, "", cost->self.weight);
    if (cost->self.weight)
        report_set_amount(row, answer, "", cost->self);
    if (cost->beneath.weight)
        report_set_amount(row, answer, "beneath_", cost->beneath);
}

static json_t *write_position(const struct writer *writer, const struct line_key *key)
{
    json_t *position =
        json_pack("{s:o, s:o, s:I}", "function", write_string(writer, key->function), "file",
                  write_string(writer, key->file), "line", (json_int_t)key->line);

    if (key->parent)
        json_set_count(position, "copy", key->copy);
    return position;
}

static json_t *write_chain(const struct writer *writer, uint32_t line)
{
    json_t *chain = json_array();

    if (!line || !listing_line(writer->listing, line)->key.parent)
        return chain;
    for (; line; line = listing_line(writer->listing, line)->key.parent)
        json_array_append_new(chain,
                              write_position(writer, &listing_line(writer->listing, line)->key));
    return chain;
}

static json_t *write_target_name(const char *noted)
{
    const char *space = strrchr(noted, ' ') ?: noted + strlen(noted);
    uint64_t offset = strtoull(space, NULL, 16);
    AUTO_FREE char *symbol = memory_format("%.*s", (int)(space - noted), noted);
    AUTO_BUFFER struct buffer name = {0};

    demangle_part(symbol, &name);
    if (offset)
        buffer_printf(&name, "+%#" PRIx64, offset);
    return json_text(buffer_string(&name));
}

static void set_target(const struct writer *writer, json_t *row,
                       const struct listed_instruction *at)
{
    const struct instruction *decoded = &at->decoded;
    const struct noted_function *named =
        at->piece ? notes_find_function(&at->piece->notes, decoded->address) : NULL;
    /* Until a module is loaded, its calls and jumps to elsewhere lead to the next instruction. */
    bool is_blank = named && decoded->target == decoded->address + decoded->size_bytes;

    if (decoded->is_direct && !is_blank)
        json_object_set_new(row, "target", write_address(decoded->target));
    if (named)
        json_object_set_new(row, "target_name",
                            write_target_name(notes_string(&at->piece->notes, named->name)));
    /* Beneath any other instruction lie its faults, and interrupts. */
    if (at->callee && (decoded->flow == FLOW_CALL || !at->piece))
        json_object_set_new(row, "callee", report_string(writer->answer, at->callee));
}

/* An interrupt waits for the instruction in progress, and reports the one after it. A fault reports
 * its own. */
static void set_likely_cost(const struct writer *writer, json_t *row,
                            const struct listed_instruction *at)
{
    const struct listing *listing = writer->listing;
    const struct instruction *before = at > listing->instructions.at ? &at[-1].decoded : NULL;

    if (before && before->slow_as && before->address + before->size_bytes == at->decoded.address &&
        writer->answer->kind != PROFILE_PAGE_FAULTS && at->cost.self.samples >= NOTABLE_SAMPLES &&
        (double)at->cost.self.weight >= NOTABLE_SHARE * (double)listing->cost.self.weight)
        json_object_set_new(row, "likely_cost",
                            json_pack("{s:o, s:s}", "address", write_address(before->address),
                                      "what", before->slow_as));
}

/* `before` is the one that was written last, or NULL. */
static json_t *write_instruction(const struct writer *writer, const struct listed_instruction *at,
                                 const struct listed_instruction *before)
{
    const struct line_key *key = &listing_line(writer->listing, at->line)->key;
    json_t *row =
        json_pack("{s:o, s:o, s:o, s:I, s:o}", "address", write_address(at->decoded.address),
                  "text", write_string(writer, at->text), "file", write_string(writer, key->file),
                  "line", (json_int_t)key->line, "inlined", write_chain(writer, at->line));

    if (at->symbol && (!before || before->symbol != at->symbol || before->part != at->part))
        json_object_set_new(row, "symbol", write_string(writer, at->symbol));
    set_cost(row, writer->answer, &at->cost);
    set_target(writer, row, at);
    set_likely_cost(writer, row, at);
    return row;
}

static int compare_lines(const void *left, const void *right, void *listing)
{
    const struct line_key *a = &listing_line(listing, *(const uint32_t *)left)->key,
                          *b = &listing_line(listing, *(const uint32_t *)right)->key;

    /* Code with no file comes last. */
    const uint32_t first[] = {a->parent, a->function, a->copy, a->file - 1, a->line},
                   second[] = {b->parent, b->function, b->copy, b->file - 1, b->line};

    for (size_t i = 0; i < COUNT_OF(first); i++) {
        if (first[i] != second[i])
            return COMPARE(first[i], second[i]);
    }
    return 0;
}

/* A line is listed if it has instructions, or has some inlined at it. */
static json_t *write_lines(struct writer *writer)
{
    const struct listing *listing = writer->listing;
    AUTO_FREE json_t **rows = memory_alloc(listing->lines.count, sizeof *rows);
    AUTO_FREE uint32_t *depths = memory_alloc(listing->lines.count, sizeof *depths);
    json_t *top = json_array();

    for (uint32_t id = listing->lines.count - 1; id > 0; id--) {
        uint32_t parent = listing_line(listing, id)->key.parent;

        if (!writer->members[id])
            continue;
        writer->members[parent] = writer->members[parent] ?: json_array();
        array_push(&writer->in_source_order, id);
    }
    if (writer->in_source_order.count)
        qsort_r(writer->in_source_order.at, writer->in_source_order.count, sizeof(uint32_t),
                compare_lines, (void *)listing);
    array_each (id, &writer->in_source_order) {
        const struct listed_line *line = listing_line(listing, *id);
        uint32_t parent = line->key.parent;

        depths[*id] = depths[parent] + 1;
        if (depths[*id] > MAX_INLINE_DEPTH)
            continue;
        rows[*id] = write_position(writer, &line->key);
        set_cost(rows[*id], writer->answer, &line->cost);
        json_object_set(rows[*id], "instructions", writer->members[*id]);
        json_object_set_new(rows[*id], "inlined", json_array());
        json_array_append_new(parent ? json_object_get(rows[parent], "inlined") : top, rows[*id]);
    }
    return top;
}

static json_t *write_sources(const struct writer *writer)
{
    const struct listing *listing = writer->listing;
    json_t *sources = json_object();

    array_each (id, &writer->in_source_order) {
        const char *file = listing_string(listing, listing_line(listing, *id)->key.file);

        if (*file && !json_object_get(sources, file))
            json_object_set_new(sources, file, json_object());
    }
    array_each (at, &listing->instructions) {
        const struct notes *notes = at->piece ? &at->piece->notes : NULL;

        if (!notes || (at > listing->instructions.at && at[-1].piece == at->piece))
            continue;
        array_each (checksum, &notes->checksums)
            json_object_set_new(json_object_get(sources, notes_string(notes, checksum->file)),
                                "md5", json_text(notes_string(notes, checksum->md5)));
    }
    return sources;
}

static int heaviest_first(const void *left, const void *right, void *instructions)
{
    const struct listed_instruction *all = instructions, *a = &all[*(const uint32_t *)left],
                                    *b = &all[*(const uint32_t *)right];

    return COMPARE(b->cost.self.weight + b->cost.beneath.weight,
                   a->cost.self.weight + a->cost.beneath.weight)
               ?: COMPARE(a, b);
}

/* For each instruction, whether it is among so many of the heaviest. */
static bool *choose_heaviest(const struct listing *listing, uint32_t count)
{
    bool *is_chosen = memory_alloc(listing->instructions.count, sizeof *is_chosen);
    AUTO_ARRAY id_list ranked = {0};

    for (uint32_t i = 0; i < listing->instructions.count; i++)
        array_push(&ranked, i);
    if (count < ranked.count)
        qsort_r(ranked.at, ranked.count, sizeof *ranked.at, heaviest_first,
                listing->instructions.at);
    for (uint32_t i = 0; i < count && i < ranked.count; i++)
        is_chosen[ranked.at[i]] = true;
    return is_chosen;
}

void listing_write(const struct listing *listing, const struct answer *answer, const json_t *params,
                   json_t *reply)
{
    AUTO_FREE json_t **members = memory_alloc(listing->lines.count, sizeof *members);
    struct writer writer = {listing, answer, .members = members};
    /* They come by address, so the last cannot be left out. annotate has a limit of its own. */
    struct report_list list =
        report_list_begin(reply, "instructions", params, (uint32_t)listing->instructions.count);
    AUTO_FREE bool *is_chosen = choose_heaviest(listing, list.count);
    const struct listed_instruction *before = NULL;

    array_each (at, &listing->instructions) {
        members[at->line] = members[at->line] ?: json_array();
        if (!is_chosen[at - listing->instructions.at] || !memory_budget_allows(0))
            continue;
        json_array_append_new(members[at->line],
                              json_integer((json_int_t)json_array_size(list.rows)));
        json_array_append_new(list.rows, write_instruction(&writer, at, before));
        before = at;
    }
    json_object_set_new(reply, "lines", write_lines(&writer));
    json_object_set_new(reply, "sources", write_sources(&writer));
    for (uint32_t id = 0; id < listing->lines.count; id++)
        json_decref(members[id]);
    array_deinit(&writer.in_source_order);
}
