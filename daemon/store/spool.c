#include "store/spool.h"

#include <stdio.h>
#include <xxhash.h>

#include "base/hash.h"
#include "store/access.h"

/* Of the buckets that follow one, the last before any that ends after some time. */
static int64_t last_until(struct sql *sql, int64_t after, int64_t time_ms)
{
    return sql_run(sql,
                   "SELECT coalesce((SELECT id - 1 FROM buckets WHERE id > ?1 AND until_ms > ?2"
                   " ORDER BY id LIMIT 1), (SELECT max(id) FROM buckets WHERE id > ?1), ?1)",
                   SQL_INT(after), SQL_INT(time_ms));
}

struct error *spool_load_cursor(struct store *store, const char *destination, int64_t first_ms,
                                struct spool_cursor *cursor)
{
    struct sql sql;
    bool is_known = false;

    store_connect(store, &sql);

    sqlite3_stmt *row = sql_query(
        &sql, "SELECT bucket, first_new FROM shipping WHERE destination = ?", SQL_STR(destination));
    for (; sql_next(&sql, row); is_known = true)
        *cursor = (struct spool_cursor){sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1)};
    if (!is_known)
        *cursor =
            (struct spool_cursor){first_ms ? last_until(&sql, 0, first_ms) : 0,
                                  sql_run(&sql, "SELECT max(last_bucket) FROM dictionaries") + 1};
    return store_disconnect(store, &sql);
}

struct error *spool_skip_until(struct store *store, int64_t time_ms, struct spool_cursor *cursor)
{
    struct sql sql;

    store_connect(store, &sql);

    int64_t last = last_until(&sql, cursor->bucket, time_ms);
    TRY(store_disconnect(store, &sql));
    cursor->bucket = last;
    return NULL;
}

struct saving {
    const char *destination;
    struct spool_cursor cursor;
};

static struct error *save(struct sql *sql, struct store_limits limits, void *context)
{
    const struct saving *saving = context;

    sql_run(sql, "REPLACE INTO shipping VALUES (?, ?, ?)", SQL_STR(saving->destination),
            SQL_INT(saving->cursor.bucket), SQL_INT(saving->cursor.first_new));
    return NULL;
}

struct error *spool_save_cursor(struct store *store, const char *destination,
                                struct spool_cursor cursor)
{
    return store_change(store, save, &(struct saving){destination, cursor});
}

/* Returns the first bucket that has other ones. */
static int64_t find_host_labels(struct sql *sql, struct spool_stretch *stretch)
{
    int64_t since =
        sql_run(sql,
                "SELECT coalesce(max(first_bucket), (SELECT min(first_bucket) FROM host_labels))"
                " FROM host_labels WHERE first_bucket <= ?",
                SQL_INT(stretch->first));
    sqlite3_stmt *row =
        sql_query(sql, "SELECT labels FROM host_labels WHERE first_bucket = ?", SQL_INT(since));

    while (sql_next(sql, row))
        stretch->host_labels = json_loads(sql_column_text(row, 0), 0, NULL);
    return sql_run(sql, "SELECT min(first_bucket) FROM host_labels WHERE first_bucket > ?",
                   SQL_INT(since))
               ?: INT64_MAX;
}

/* Returns its dictionary. */
static int64_t find_stretch(struct sql *sql, int64_t after, unsigned max_buckets,
                            struct spool_stretch *stretch)
{
    int64_t dictionary = 0;
    sqlite3_stmt *row =
        sql_query(sql,
                  "SELECT b.id, b.since_ms, d.id, r.host, r.boot, r.started_ms FROM buckets b"
                  " JOIN dictionaries d ON d.id = b.dictionary JOIN runs r ON r.id = d.run"
                  " WHERE b.id > ? ORDER BY b.id LIMIT 1",
                  SQL_INT(after));

    *stretch = (struct spool_stretch){0};
    while (sql_next(sql, row)) {
        int64_t run[] = {sqlite3_column_int64(row, 4), sqlite3_column_int64(row, 5)};

        stretch->first = sqlite3_column_int64(row, 0);
        stretch->since_ms = sqlite3_column_int64(row, 1);
        dictionary = sqlite3_column_int64(row, 2);
        snprintf(stretch->host, sizeof stretch->host, "%s", sql_column_text(row, 3));
        stretch->run = XXH3_64bits_withSeed(run, sizeof run, hash_text(stretch->host, 0));
    }
    int64_t relabelled = find_host_labels(sql, stretch);
    stretch->last =
        sql_run(sql,
                "SELECT max(id) FROM buckets WHERE dictionary = ? AND id < ?"
                " AND since_ms < ?",
                SQL_INT(dictionary), SQL_INT(MIN(stretch->first + max_buckets, relabelled)),
                SQL_INT((stretch->since_ms / MS_PER_HOUR + 1) * MS_PER_HOUR));
    if (stretch->first)
        stretch->waiting = sql_run(sql, "SELECT max(id) FROM buckets") - stretch->first + 1;
    return dictionary;
}

struct error *spool_read(struct store *store, int64_t after, unsigned max_buckets,
                         struct spool_stretch *stretch, struct bucket_visitor visitor)
{
    struct sql sql;

    store_connect(store, &sql);
    sql_script(&sql, "BEGIN");

    int64_t dictionary = find_stretch(&sql, after, max_buckets, stretch);
    if (!stretch->host_labels) /* no bucket has the host's first ones yet */
        stretch->host_labels = store_host_labels(store);

    struct selection selection = {.window = {stretch->since_ms, INT64_MAX},
                                  .kind = ALL_KINDS,
                                  .before_id = stretch->last + 1,
                                  .visitor = visitor};
    if (stretch->first)
        select_dictionary(&sql, &selection, dictionary);
    return store_disconnect(store, &sql);
}
