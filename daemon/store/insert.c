#include "store/insert.h"

void insert_run(struct sql *sql, const struct run *run)
{
    sql_run(sql, "INSERT OR IGNORE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", SQL_INT(run->id),
            SQL_INT(run->started_ms), SQL_STR(run->host), SQL_INT(run->boot),
            SQL_STR(run->version ?: PACKAGE_VERSION), SQL_STR(run->capture),
            SQL_INT(run->frequency_hz), SQL_INT(run->wait_frequency_hz), SQL_INT(run->cpus));
}

static size_t stored_bytes(const struct packed_bucket *bucket)
{
    enum {
        BUCKET_BYTES = 600, /* with its counters */
        TASK_BYTES = 40,
        TOTAL_BYTES = 28
    };
    size_t size_bytes =
        BUCKET_BYTES + bucket->words.count + bucket->usage.count + bucket->tasks.count * TASK_BYTES;

    for (enum profile_kind kind = 0; kind < PROFILE_KIND_COUNT; kind++)
        size_bytes += bucket->profiles[kind].rows.count +
                      (size_t)bucket->profiles[kind].totals.count * TOTAL_BYTES;
    return size_bytes;
}

static void extend_dictionary(struct sql *sql, const struct packed_bucket *bucket)
{
    if (!sql_run(sql, "SELECT 1 FROM dictionaries WHERE id = ?", SQL_INT(bucket->dictionary)))
        sql_run(sql,
                "INSERT INTO dictionaries (id, run, since_ms, until_ms, last_bucket, recorded_ms, "
                "bytes)"
                " SELECT ?1, ?2, ?3, ?3, 0, coalesce(max(recorded_ms), 0), 0 FROM dictionaries",
                SQL_INT(bucket->dictionary), SQL_INT(bucket->run), SQL_INT(bucket->span.since_ms));
    sql_run(sql,
            "UPDATE dictionaries SET until_ms = ?2, last_bucket = ?3, bytes = bytes + ?4,"
            " recorded_ms = recorded_ms + ?2 - until_ms WHERE id = ?1",
            SQL_INT(bucket->dictionary), SQL_INT(bucket->span.until_ms), SQL_INT(bucket->id),
            SQL_INT(stored_bytes(bucket)));
    array_each (object, &bucket->objects)
        sql_run(sql, "INSERT OR IGNORE INTO mentions VALUES (?, ?)", SQL_INT(bucket->dictionary),
                SQL_INT(*object));
}

static void insert_profile(struct sql *sql, const struct packed_bucket *bucket,
                           enum profile_kind kind)
{
    const struct packed_profile *profile = &bucket->profiles[kind];
    const char *name = kind_name(kind);

    if (profile->rows.count == 0)
        return;
    sql_run(sql, "INSERT INTO profiles VALUES (?, ?, ?, ?, ?, ?)", SQL_INT(bucket->id),
            SQL_STR(name), SQL_STR(kind_unit(kind)), SQL_INT(profile->total.samples),
            SQL_INT(profile->total.weight), SQL_BUF(&profile->rows));
    for (uint32_t i = 0; i < profile->totals.count; i++) {
        const struct task_total *total = table_at(&profile->totals, i);

        sql_run(sql, "INSERT INTO totals VALUES (?, ?, ?, ?, ?, ?)", SQL_INT(bucket->id),
                SQL_STR(name), SQL_INT(total->key), SQL_INT(total->amount.samples),
                SQL_INT(total->amount.weight), SQL_INT(total->kernel_weight));
    }
}

void insert_bucket(struct sql *sql, const struct packed_bucket *bucket)
{
    extend_dictionary(sql, bucket);
    sql_run(sql, "INSERT INTO buckets VALUES (?, ?, ?, ?, ?, ?)", SQL_INT(bucket->id),
            SQL_INT(bucket->dictionary), SQL_INT(bucket->span.since_ms),
            SQL_INT(bucket->span.until_ms), SQL_BUF(&bucket->words), SQL_BUF(&bucket->usage));

    array_each (entry, &bucket->tasks) {
        const struct task *task = &entry->task;

        sql_run(sql, "INSERT INTO processes VALUES (?, ?, ?, ?, ?, ?, ?)",
                SQL_INT(bucket->dictionary), SQL_INT(entry->id), SQL_INT(task->parent),
                SQL_INT(task->key.pid), SQL_INT(task->key.start_ns), SQL_INT(task->key.exec_count),
                SQL_STR(entry->comm[0] ? entry->comm : NULL));
    }
    for (enum profile_kind kind = 0; kind < PROFILE_KIND_COUNT; kind++)
        insert_profile(sql, bucket, kind);
    for (size_t counter = 0; counter < COUNTER_COUNT; counter++) {
        if (bucket->counters[counter]) {
            sql_run(sql, "INSERT INTO counters VALUES (?, ?, ?)", SQL_INT(bucket->id),
                    SQL_STR(counters[counter].name), SQL_INT(bucket->counters[counter]));
        }
    }
}

/* The open bucket, which may be the first of a new dictionary, gets the next id. */
void insert_notes(struct sql *sql, const char *identity, const char *path,
                  const struct buffer *notes, const kept_code_list *code)
{
    AUTO_FREE char *text = text_escape(path, TEXT_UTF8);

    sql_run(
        sql,
        "INSERT INTO objects VALUES (?, ?, ?, (SELECT coalesce(max(id), 0) + 1 FROM buckets), ?)"
        " ON CONFLICT DO UPDATE SET path = excluded.path, used = excluded.used, notes = "
        "excluded.notes",
        SQL_STR(identity), SQL_STR(text), SQL_INT(pack_hash_identity(identity)), SQL_BUF(notes));
    array_each (kept, code) {
        sql_run(sql, "REPLACE INTO code VALUES (?, ?, ?, ?, ?)", SQL_STR(identity),
                SQL_INT(kept->start), SQL_INT(kept->size_bytes), SQL_INT(kept->sources),
                SQL_BUF(&kept->packed));
    }
}
