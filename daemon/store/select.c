#include "store/select.h"

#include "profile/blur.h"
#include "profile/debug_info.h"
#include "store/limits.h"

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

void select_dictionary(struct sql *sql, const struct selection *selection, int64_t dictionary)
{
    sqlite3_stmt *row = sql_query(sql,
                                  "SELECT b.id, b.since_ms, b.until_ms, b.words, r.id, d.level,"
                                  " r.frequency_hz, r.wait_hz, b.usage"
                                  " FROM dictionaries d JOIN runs r ON r.id = d.run"
                                  " JOIN buckets b ON b.dictionary = d.id"
                                  " WHERE d.id = ? AND b.id < ? AND b.since_ms < ? ORDER BY b.id",
                                  SQL_INT(dictionary), SQL_INT(selection->before_id),
                                  SQL_INT(selection->window.until_ms));

    while (sql_next(sql, row)) {
        struct packed_bucket *bucket = packed_bucket_create();

        bucket->id = sqlite3_column_int64(row, 0);
        bucket->span = (struct span){sqlite3_column_int64(row, 1), sqlite3_column_int64(row, 2)};
        sql_column_blob(row, 3, &bucket->words);
        bucket->run = sqlite3_column_int64(row, 4);
        bucket->dictionary = dictionary;
        bucket->is_crowd = sqlite3_column_int(row, 5) == LEVEL_CROWD;
        bucket->frequency_hz = (unsigned)sqlite3_column_int64(row, 6);
        bucket->wait_frequency_hz = (unsigned)sqlite3_column_int64(row, 7);
        sql_column_blob(row, 8, &bucket->usage);
        if (span_overlaps(bucket->span, selection->window))
            read_contents(sql, bucket, selection->kind);
        select_visit(sql, selection, bucket);
        packed_bucket_release(bucket);
    }
}

/* A roll-up counts whole or not at all, so the window has no say here. */
void select_crowds(struct sql *sql, const struct selection *selection, int64_t rollup)
{
    struct bucket_visitor visitor = selection->visitor;
    struct selection whole = {
        .window = ALL_TIME, .kind = selection->kind, .before_id = INT64_MAX, .visitor = visitor};
    AUTO_BUFFER struct buffer pids = {0};
    sqlite3_stmt *row = sql_query(sql,
                                  "SELECT c.dictionary, c.cpu_processes, c.wall_processes, c.pids"
                                  " FROM dictionaries d JOIN crowds c"
                                  " ON c.last_bucket BETWEEN d.first_bucket AND d.last_bucket"
                                  " WHERE d.id = ? ORDER BY c.last_bucket",
                                  SQL_INT(rollup));

    while (sql_next(sql, row)) {
        sql_column_blob(row, 3, &pids);

        struct roster roster = {(uint32_t)sqlite3_column_int64(row, 1),
                                (uint32_t)sqlite3_column_int64(row, 2), pids};
        if (!visitor.wants_crowd || visitor.wants_crowd(visitor.context, &roster))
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

static uint32_t inlined_at(struct dictionary *dictionary, const struct debug_info *debug_info,
                           uint64_t address)
{
    const struct debug_address *noted = debug_info_find_address(debug_info, address);

    if (!noted)
        return debug_info->properties[PROPERTY_LINES] ? BLUR_NOT_KNOWN : 0;
    if (noted->position_count < 2)
        return 0;

    uint32_t name = debug_info->positions.at[noted->first_position].function;
    return name ? dictionary_add_string(dictionary, debug_info_string(debug_info, name))
                : BLUR_NOT_KNOWN;
}

/* One file's debug info at a time, since all of it may be larger than the roll-up. A runtime's
 * frames have their lines in them, and may get their names later. */
uint32_t *select_inlined_calls(struct sql *sql, struct dictionary *dictionary)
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
        AUTO_DEBUG_INFO struct debug_info debug_info;

        debug_info_init(&debug_info);

        bool is_known =
            code.kind == CODE_KERNEL ||
            (code.kind == CODE_USER &&
             load_debug_info(sql, dictionary_string(dictionary, code.identity), &debug_info));
        for (uint32_t frame = last_of[id]; frame; frame = before[frame])
            inlined_of[frame] = is_known ? inlined_at(dictionary, &debug_info,
                                                      dictionary_frame(dictionary, frame)->address)
                                         : BLUR_NOT_KNOWN;
    }
    return inlined_of;
}
