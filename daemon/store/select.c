#include "store/select.h"

#include "base/hash.h"
#include "profile/debug_info.h"
#include "profile/segment.h"
#include "store/limits.h"
#include "store/parts.h"

static void read_profile(struct sql *sql, struct packed_bucket *bucket, enum profile_kind kind)
{
    struct packed_profile *profile = &bucket->profiles[kind];
    sqlite3_stmt *row =
        sql_query(sql, "SELECT samples, weight, stacks FROM profiles WHERE bucket = ? AND kind = ?",
                  SQL_INT(bucket->id), SQL_STR(kind_infos[kind].name));

    while (sql_next(sql, row)) {
        profile->total.samples = (uint64_t)sqlite3_column_int64(row, 0);
        profile->total.weight = (uint64_t)sqlite3_column_int64(row, 1);
        sql_column_blob(row, 2, &profile->rows);
    }
}

static void read_contents(struct sql *sql, struct packed_bucket *bucket, enum profile_kind wanted)
{
    for (enum profile_kind kind = 0; kind < PROFILE_KIND_COUNT; kind++) {
        if (kind == wanted || wanted == ALL_KINDS)
            read_profile(sql, bucket, kind);
    }

    sqlite3_stmt *row =
        sql_query(sql, "SELECT * FROM counters WHERE bucket = ?", SQL_INT(bucket->id));
    while (sql_next(sql, row)) {
        for (int counter = 0; counter < COUNTER_COUNT; counter++)
            bucket->counters[counter] = (uint64_t)sqlite3_column_int64(row, 1 + counter);
    }
}

void select_visit(struct sql *sql, const struct selection *selection,
                  const struct packed_bucket *bucket)
{
    bool in_window = span_overlaps(bucket->span, selection->window);

    if (!sql->error)
        sql_fail(sql, selection->visitor.visit(selection->visitor.context, bucket, in_window));
}

/* `common` has what all the dictionary's buckets share. Returns false if there is no sound segment.
 */
static bool select_segment(struct sql *sql, const struct selection *selection,
                           const struct packed_bucket *common)
{
    AUTO_BUFFER struct buffer bytes = {0};
    CLEANUP(segment_close)
    struct segment *segment = parts_select(sql, common->dictionary, &bytes)
                                  ? segment_open(cursor_over(bytes.at, bytes.count))
                                  : NULL;

    for (uint32_t place = 0; segment && place < segment_count_buckets(segment); place++) {
        struct packed_bucket bucket = *common;

        segment_describe(segment, place, &bucket);
        if (bucket.id < selection->before_id && span_overlaps(bucket.span, selection->window))
            select_visit(sql, selection, &bucket);
    }
    return segment;
}

static void select_rows(struct sql *sql, const struct selection *selection,
                        const struct packed_bucket *common)
{
    sqlite3_stmt *row =
        sql_query(sql,
                  "SELECT id, b.since_ms, b.until_ms, b.words, b.usage, c.words"
                  " FROM buckets b LEFT JOIN bucket_copies c USING (id)"
                  " WHERE b.dictionary = ? AND id < ? AND b.since_ms < ? ORDER BY id",
                  SQL_INT(common->dictionary), SQL_INT(selection->before_id),
                  SQL_INT(selection->window.until_ms));

    while (sql_next(sql, row)) {
        struct packed_bucket *bucket = memory_copy(common, sizeof *common);

        bucket->id = sqlite3_column_int64(row, 0);
        bucket->span = (struct span){sqlite3_column_int64(row, 1), sqlite3_column_int64(row, 2)};
        sql_column_blob(row, 3, &bucket->words);
        sql_column_blob(row, 4, &bucket->usage);
        sql_column_blob(row, 5, &bucket->words_copy);
        if (span_overlaps(bucket->span, selection->window))
            read_contents(sql, bucket, selection->kind);
        select_visit(sql, selection, bucket);
        packed_bucket_release(bucket);
    }
}

void select_dictionary(struct sql *sql, const struct selection *selection, int64_t dictionary)
{
    struct packed_bucket common = {.references = 1, .dictionary = dictionary};
    sqlite3_stmt *row = sql_query(sql,
                                  "SELECT r.id, d.level, r.frequency_hz, r.wait_hz"
                                  " FROM dictionaries d JOIN runs r ON r.id = d.run WHERE d.id = ?",
                                  SQL_INT(dictionary));

    while (sql_next(sql, row)) {
        common.run = sqlite3_column_int64(row, 0);
        common.is_crowd = sqlite3_column_int(row, 1) == LEVEL_CROWD;
        common.frequency_hz = (unsigned)sqlite3_column_int64(row, 2);
        common.wait_frequency_hz = (unsigned)sqlite3_column_int64(row, 3);
        if (!select_segment(sql, selection, &common))
            select_rows(sql, selection, &common);
    }
}

void select_all(struct sql *sql, int64_t dictionary, struct bucket_visitor visitor)
{
    select_dictionary(
        sql,
        &(struct selection){
            .window = ALL_TIME, .kind = ALL_KINDS, .before_id = INT64_MAX, .visitor = visitor},
        dictionary);
}

/* A roll-up counts whole or not at all, so the window has no say here. */
void select_crowds(struct sql *sql, const struct selection *selection, int64_t rollup)
{
    struct bucket_visitor visitor = selection->visitor;
    struct selection whole = {
        .window = ALL_TIME, .kind = selection->kind, .before_id = INT64_MAX, .visitor = visitor};
    AUTO_BUFFER struct buffer roster = {0};
    sqlite3_stmt *row = sql_query(sql,
                                  "SELECT c.dictionary, c.cpu_processes, c.wall_processes, c.pids"
                                  " FROM dictionaries d JOIN crowds c"
                                  " ON c.last_bucket BETWEEN d.first_bucket AND d.last_bucket"
                                  " WHERE d.id = ? ORDER BY c.last_bucket",
                                  SQL_INT(rollup));

    while (sql_next(sql, row)) {
        sql_column_blob(row, 3, &roster);

        struct crowd crowd = {(uint32_t)sqlite3_column_int64(row, 1),
                              (uint32_t)sqlite3_column_int64(row, 2), roster};
        if (!visitor.wants_crowd || visitor.wants_crowd(visitor.context, &crowd))
            select_dictionary(sql, &whole, sqlite3_column_int64(row, 0));
    }
}

static bool load_debug_info(struct sql *sql, const char *identity, struct debug_info *debug_info)
{
    AUTO_BUFFER struct buffer packed = {0};
    sqlite3_stmt *row =
        sql_query(sql, "SELECT notes FROM objects WHERE identity = ?", SQL_STR(identity));

    while (sql_next(sql, row))
        sql_column_blob(row, 0, &packed);
    return packed.count && debug_info_unpack(debug_info, &packed);
}

static void add_inlined_calls(const struct debug_info *debug_info, uint64_t address, id_list *names)
{
    const struct debug_address *noted = debug_info_find_address(debug_info, address);

    for (uint32_t i = 0; noted && i + 1 < noted->position_count; i++) {
        const char *name = debug_info_string(
            debug_info, debug_info->positions.at[noted->first_position + i].function);

        array_push(names, (uint32_t)hash_text(name, 0));
    }
}

/* One file's debug info at a time, since all of it may be larger than the roll-up. */
void select_inlined_calls(struct sql *sql, const struct dictionary *dictionary,
                          struct inlined_calls *calls)
{
    AUTO_FREE uint32_t *last_of = memory_alloc(dictionary->codes.count, sizeof *last_of);
    AUTO_FREE uint32_t *before = memory_alloc(dictionary->frames.count, sizeof *before);

    for (uint32_t id = 1; id < dictionary->frames.count; id++) {
        uint32_t *last = &last_of[dictionary_frame(dictionary, id)->code];

        before[id] = *last;
        *last = id;
    }
    array_extend(&calls->of_frames, dictionary->frames.count);
    for (uint32_t id = 1; id < dictionary->codes.count; id++) {
        const struct code *code = dictionary_code(dictionary, id);
        AUTO_DEBUG_INFO struct debug_info debug_info;

        debug_info_init(&debug_info);
        if (code->kind != CODE_USER ||
            !load_debug_info(sql, dictionary_string(dictionary, code->identity), &debug_info))
            continue;
        for (uint32_t frame = last_of[id]; frame; frame = before[frame]) {
            calls->of_frames.at[frame].begin = (uint32_t)calls->names.count;
            add_inlined_calls(&debug_info, dictionary_frame(dictionary, frame)->address,
                              &calls->names);
            calls->of_frames.at[frame].end = (uint32_t)calls->names.count;
        }
    }
}
