#include "store/inlines.h"

#include "profile/blur.h"
#include "profile/notes.h"

static bool load_notes(struct sql *sql, const char *identity, struct notes *notes)
{
    AUTO_BUFFER struct buffer packed = {0};
    sqlite3_stmt *row =
        sql_query(sql, "SELECT notes FROM objects WHERE identity = ?", SQL_STR(identity));

    while (sql_next(sql, row))
        sql_column_blob(row, 0, &packed);
    return packed.count && notes_unpack(notes, &packed);
}

static uint32_t inlined_at(struct dictionary *dictionary, const struct notes *notes,
                           uint64_t address)
{
    const struct noted_address *noted = notes_find_address(notes, address);

    if (!noted)
        return notes->facts[FACT_LINES] ? BLUR_NOT_KNOWN : 0;
    if (noted->position_count < 2)
        return 0;

    uint32_t name = notes->positions.at[noted->first_position].function;
    return name ? dictionary_add_string(dictionary, notes_string(notes, name)) : BLUR_NOT_KNOWN;
}

/* One file's notes at a time, since all of them may be larger than the roll-up. A runtime's frames
 * have their lines in them, and may get their names later. */
uint32_t *inlines_find(struct sql *sql, struct dictionary *dictionary)
{
    AUTO_FREE uint32_t *last_of = memory_alloc(dictionary->codes.count, sizeof *last_of);
    AUTO_FREE uint32_t *before = memory_alloc(dictionary->frames.count, sizeof *before);
    uint32_t *inlined_of = memory_alloc(dictionary->frames.count, sizeof *inlined_of);

    for (uint32_t id = 1; id < dictionary->frames.count; id++) {
        uint32_t *last = &last_of[dictionary_frame(dictionary, id)->code];

        before[id] = *last;
        *last = id;
    }
    for (uint32_t id = 1; id < dictionary->codes.count; id++) {
        struct code code = *dictionary_code(dictionary, id);
        AUTO_NOTES struct notes notes;

        notes_init(&notes);

        bool is_known = code.kind == CODE_KERNEL ||
                        (code.kind == CODE_USER &&
                         load_notes(sql, dictionary_string(dictionary, code.identity), &notes));
        for (uint32_t frame = last_of[id]; frame; frame = before[frame])
            inlined_of[frame] = is_known ? inlined_at(dictionary, &notes,
                                                      dictionary_frame(dictionary, frame)->address)
                                         : BLUR_NOT_KNOWN;
    }
    return inlined_of;
}
