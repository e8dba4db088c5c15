#include "store/reader.h"

#include "store/schema.h"

struct reader {
    struct sql sql;
    struct span window;
    enum profile_kind kind;
    const packed_buckets *recent;
    int64_t first_recent_id;
    struct bucket_visitor visitor;
};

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

static void read_contents(struct sql *sql, struct packed_bucket *bucket, enum profile_kind kind)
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

    row = sql_query(sql, "SELECT name, value FROM counters WHERE bucket = ?", SQL_INT(bucket->id));
    while (sql_next(sql, row)) {
        for (size_t counter = 0; counter < COUNTER_COUNT; counter++) {
            if (strcmp(counters[counter].name, sql_column_text(row, 0)) == 0)
                bucket->counters[counter] = (uint64_t)sqlite3_column_int64(row, 1);
        }
    }
}

static void visit(struct reader *reader, const struct packed_bucket *bucket)
{
    bool in_window = span_overlaps(bucket->span, reader->window);

    if (!reader->sql.error)
        sql_fail(&reader->sql, reader->visitor.visit(reader->visitor.context, bucket, in_window));
}

static void read_dictionary(struct reader *reader, int64_t dictionary)
{
    struct sql *sql = &reader->sql;
    sqlite3_stmt *row = sql_query(sql,
                                  "SELECT b.id, b.since_ms, b.until_ms, b.words, r.id, r.boot,"
                                  " r.frequency_hz, r.wait_hz, b.usage"
                                  " FROM dictionaries d JOIN runs r ON r.id = d.run"
                                  " JOIN buckets b ON b.dictionary = d.id"
                                  " WHERE d.id = ? AND b.id < ? AND b.since_ms < ? ORDER BY b.id",
                                  SQL_INT(dictionary), SQL_INT(reader->first_recent_id),
                                  SQL_INT(reader->window.until_ms));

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
        if (span_overlaps(bucket->span, reader->window))
            read_contents(sql, bucket, reader->kind);
        visit(reader, bucket);
        packed_bucket_release(bucket);
    }

    array_each (recent, reader->recent) {
        if ((*recent)->dictionary == dictionary &&
            (*recent)->span.since_ms < reader->window.until_ms)
            visit(reader, *recent);
    }
}

static void open_connection(struct store *store, struct sql *sql)
{
    schema_open_for_reading(sql, store_path(store), !store_is_read_only(store));
}

static struct error *finish(struct store *store, struct sql *sql)
{
    struct error *error = sql_take_error(sql);

    sql_close(sql);
    return error && error->code == ERROR_LIMIT
               ? error
               : error_prefix(error, "cannot read %s", store_path(store));
}

struct error *store_read(struct store *store, struct span window, enum profile_kind kind,
                         const packed_buckets *recent, struct bucket_visitor visitor)
{
    struct reader reader = {
        {0}, window, kind, recent, recent->count ? recent->at[0]->id : INT64_MAX, visitor};
    int64_t last = 0;

    open_connection(store, &reader.sql);
    sql_script(&reader.sql, "BEGIN");

    sqlite3_stmt *row = sql_query(&reader.sql,
                                  "SELECT id FROM dictionaries"
                                  " WHERE since_ms < ? AND until_ms > ? AND id < ? ORDER BY id",
                                  SQL_INT(window.until_ms), SQL_INT(window.since_ms),
                                  SQL_INT(reader.first_recent_id));
    while (sql_next(&reader.sql, row))
        read_dictionary(&reader, last = sqlite3_column_int64(row, 0));
    array_each (bucket, recent) {
        if ((*bucket)->dictionary > last && span_overlaps((*bucket)->span, window))
            read_dictionary(&reader, last = (*bucket)->dictionary);
    }
    return finish(store, &reader.sql);
}

struct error *store_read_span(struct store *store, struct span *span)
{
    struct sql sql;

    open_connection(store, &sql);
    span->since_ms = sql_run(&sql, "SELECT min(since_ms) FROM dictionaries");
    span->until_ms = sql_run(&sql, "SELECT max(until_ms) FROM dictionaries");
    return finish(store, &sql);
}

struct store_reader {
    struct store *store;
    struct sql sql; /* opened when first needed, and again after an error */
};

struct store_reader *store_reader_open(struct store *store)
{
    struct store_reader *reader = memory_new(struct store_reader);

    reader->store = store;
    return reader;
}

void store_reader_close(struct store_reader *reader)
{
    sql_close(&reader->sql);
    free(reader);
}

static struct sql *connection_of(struct store_reader *reader)
{
    if (!reader->sql.handle)
        open_connection(reader->store, &reader->sql);
    return &reader->sql;
}

static struct error *read_blob(struct store_reader *reader, sqlite3_stmt *row, struct buffer *blob)
{
    while (sql_next(&reader->sql, row))
        sql_column_blob(row, 0, blob);
    return reader->sql.error ? finish(reader->store, &reader->sql) : NULL;
}

struct error *store_read_notes(struct store_reader *reader, const char *identity,
                               struct buffer *notes)
{
    if (store_find_queued_notes(reader->store, identity, notes))
        return NULL;
    return read_blob(reader,
                     sql_query(connection_of(reader),
                               "SELECT notes FROM objects WHERE identity = ?", SQL_STR(identity)),
                     notes);
}

static int compare_starts(const void *left, const void *right)
{
    return COMPARE(((const struct kept_code *)left)->start,
                   ((const struct kept_code *)right)->start);
}

struct error *store_list_code(struct store_reader *reader, const char *identity,
                              kept_code_list *list)
{
    store_list_queued_code(reader->store, identity, UINT64_MAX, list);

    sqlite3_stmt *row =
        sql_query(connection_of(reader), "SELECT start, size, sources FROM code WHERE identity = ?",
                  SQL_STR(identity));
    while (sql_next(&reader->sql, row))
        array_push(list, (struct kept_code){(uint64_t)sqlite3_column_int64(row, 0),
                                            (uint32_t)sqlite3_column_int64(row, 1),
                                            (uint64_t)sqlite3_column_int64(row, 2)});
    array_sort(list, compare_starts);
    array_drop_repeats(list, .start);
    return reader->sql.error ? finish(reader->store, &reader->sql) : NULL;
}

struct error *store_read_code(struct store_reader *reader, const char *identity, uint64_t start,
                              struct buffer *packed)
{
    CLEANUP(kept_code_list_deinit) kept_code_list queued = {0};

    store_list_queued_code(reader->store, identity, start, &queued);
    array_each (kept, &queued) {
        if (kept->start == start) {
            buffer_put(packed, kept->packed.at, kept->packed.count);
            return NULL;
        }
    }
    return read_blob(reader,
                     sql_query(connection_of(reader),
                               "SELECT piece FROM code WHERE identity = ? AND start = ?",
                               SQL_STR(identity), SQL_INT(start)),
                     packed);
}
