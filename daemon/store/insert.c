#include "store/insert.h"

int64_t insert_run(struct sql *sql, const struct run *run)
{
    return sql_run(
        sql,
        "INSERT INTO runs (started_ms, host, boot, version, capture, frequency_hz, cpus, wait_hz)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
        SQL_INT(run->started_ms), SQL_STR(run->host), SQL_INT(run->boot), SQL_STR(PACKAGE_VERSION),
        SQL_STR(run->capture), SQL_INT(run->frequency_hz), SQL_INT(run->cpus),
        SQL_INT(run->wait_frequency_hz));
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
    sql_run(sql,
            "INSERT INTO dictionaries VALUES (?, ?, ?, ?)"
            " ON CONFLICT (id) DO UPDATE SET until_ms = excluded.until_ms",
            SQL_INT(bucket->dictionary), SQL_INT(bucket->run), SQL_INT(bucket->span.since_ms),
            SQL_INT(bucket->span.until_ms));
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

    sql_run(sql,
            "REPLACE INTO objects VALUES (?, ?, (SELECT coalesce(max(id), 0) + 1 FROM buckets), ?)",
            SQL_STR(identity), SQL_STR(text), SQL_BUF(notes));
    array_each (kept, code) {
        sql_run(sql, "REPLACE INTO code VALUES (?, ?, ?, ?, ?)", SQL_STR(identity),
                SQL_INT(kept->start), SQL_INT(kept->size_bytes), SQL_INT(kept->sources),
                SQL_BUF(&kept->packed));
    }
}
