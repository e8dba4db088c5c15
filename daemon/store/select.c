#include "store/select.h"

static void read_tasks(struct sql *sql, struct packed_bucket *bucket, uint64_t boot)
{
    sqlite3_stmt *row = sql_query(sql,
                                  "SELECT id, parent, pid, start_ns, exec_count FROM processes"
                                  " WHERE dictionary = ? ORDER BY id",
                                  SQL_INT(bucket->dictionary));

    while (sql_next(sql, row)) {
        struct packed_task entry = {.id = (uint32_t)sqlite3_column_int64(row, 0)};

        entry.task.parent = (uint32_t)sqlite3_column_int64(row, 1);
        entry.task.key = (struct task_key){.boot = boot,
                                           .pid = (uint32_t)sqlite3_column_int64(row, 2),
                                           .start_ns = (uint64_t)sqlite3_column_int64(row, 3),
                                           .exec_count = (uint32_t)sqlite3_column_int64(row, 4)};
        array_push(&bucket->tasks, entry);
    }
}

static void read_profile(struct sql *sql, struct packed_bucket *bucket, enum profile_kind kind)
{
    struct packed_profile *profile = &bucket->profiles[kind];
    sqlite3_stmt *row =
        sql_query(sql, "SELECT samples, weight, stacks FROM profiles WHERE bucket = ? AND kind = ?",
                  SQL_INT(bucket->id), SQL_STR(kind_name(kind)));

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
        sql_query(sql, "SELECT name, value FROM counters WHERE bucket = ?", SQL_INT(bucket->id));
    while (sql_next(sql, row)) {
        for (size_t counter = 0; counter < COUNTER_COUNT; counter++) {
            if (strcmp(counters[counter].name, sql_column_text(row, 0)) == 0)
                bucket->counters[counter] = (uint64_t)sqlite3_column_int64(row, 1);
        }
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
                                  "SELECT b.id, b.since_ms, b.until_ms, b.words, r.id, r.boot,"
                                  " r.frequency_hz, r.wait_hz, b.usage"
                                  " FROM dictionaries d JOIN runs r ON r.id = d.run"
                                  " JOIN buckets b ON b.dictionary = d.id"
                                  " WHERE d.id = ? AND b.id < ? AND b.since_ms < ? ORDER BY b.id",
                                  SQL_INT(dictionary), SQL_INT(selection->before_id),
                                  SQL_INT(selection->window.until_ms));

    for (bool first = true; sql_next(sql, row); first = false) {
        struct packed_bucket *bucket = packed_bucket_create();

        bucket->id = sqlite3_column_int64(row, 0);
        bucket->span = (struct span){sqlite3_column_int64(row, 1), sqlite3_column_int64(row, 2)};
        sql_column_blob(row, 3, &bucket->words);
        bucket->run = sqlite3_column_int64(row, 4);
        bucket->dictionary = dictionary;
        bucket->frequency_hz = (unsigned)sqlite3_column_int64(row, 6);
        bucket->wait_frequency_hz = (unsigned)sqlite3_column_int64(row, 7);
        sql_column_blob(row, 8, &bucket->usage);
        if (first)
            read_tasks(sql, bucket, (uint64_t)sqlite3_column_int64(row, 5));
        if (span_overlaps(bucket->span, selection->window))
            read_contents(sql, bucket, selection->kind);
        select_visit(sql, selection, bucket);
        packed_bucket_release(bucket);
    }
}
