#include "store/writer.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/log.h"
#include "store/expire.h"
#include "store/insert.h"
#include "store/schema.h"

/* The WAL goes first: left behind, it would be taken for the new database's. */
static struct error *rename_files(const char *path, const char *aside)
{
    static const char *const suffixes[] = {"-wal", "-shm", ""};

    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        AUTO_FREE char *from = memory_format("%s%s", path, suffixes[i]);
        AUTO_FREE char *to = memory_format("%s%s", aside, suffixes[i]);

        if (rename(from, to) < 0 && errno != ENOENT)
            return error_from_errno("it is corrupt, and cannot be renamed to %s", to);
    }
    return NULL;
}

static void set_aside(struct writer *writer, const char *why)
{
    AUTO_FREE char *aside = memory_format("%s.corrupt-%" PRId64, writer->path, clock_wall_ms());

    rollup_abandon(TAKE(writer->rollup));
    sql_close_untouched(&writer->sql);
    sql_fail(&writer->sql, rename_files(writer->path, aside));
    if (writer->sql.error)
        return;
    log_warning("%s is corrupt (%s): it is now %s, and a new history begins", writer->path, why,
                aside);
    free(writer->set_aside);
    writer->set_aside = TAKE(aside);
    writer->rewritten = 0;
    schema_open_for_writing(&writer->sql, writer->path);
    writer->databases++;
}

static bool is_corrupt(const struct sql *sql)
{
    return sql->error && sql->error->code == ERROR_CORRUPT;
}

/* Returns whether it did. */
static bool replace_if_corrupt(struct writer *writer)
{
    if (!is_corrupt(&writer->sql))
        return false;

    AUTO_FREE char *why = memory_copy_string(writer->sql.error->message);
    set_aside(writer, why);
    return true;
}

struct error *writer_init(struct writer *writer, const char *path, struct store_limits limits)
{
    *writer = (struct writer){path, limits, .may_be_too_large = true, .may_have_work = true};
    schema_open_for_writing(&writer->sql, path);
    replace_if_corrupt(writer);

    struct error *error = sql_take_error(&writer->sql);
    if (error)
        sql_close_untouched(&writer->sql);
    return error;
}

void writer_deinit(struct writer *writer)
{
    rollup_abandon(writer->rollup);
    sql_close(&writer->sql);
    packed_buckets_deinit(&writer->committed);
    free(writer->set_aside);
}

struct error *writer_finish(struct writer *writer)
{
    struct error *error = writer->sql.error;

    if (is_corrupt(&writer->sql)) {
        error = error_create(ERROR_CORRUPT, "%s", error->message);
        replace_if_corrupt(writer);
        error_destroy(sql_take_error(&writer->sql));
    } else {
        error = sql_take_error(&writer->sql);
    }
    return error_prefix(error, "cannot write to %s", writer->path);
}

struct error *writer_begin_run(struct writer *writer, const struct run *run, int64_t *bucket_id)
{
    writer->run = *run;
    for (int tries = 0; tries == 0 || (tries == 1 && replace_if_corrupt(writer)); tries++) {
        writer->run.id = sql_run(&writer->sql, "SELECT max(id) FROM runs") + 1;
        *bucket_id = sql_run(&writer->sql, "SELECT max(last_bucket) FROM dictionaries") + 1;
    }
    return writer_finish(writer);
}

/* A commit that reported an error can have gone through. */
static void insert_once(struct writer *writer, const struct packed_bucket *bucket)
{
    if (sql_run(&writer->sql, "SELECT 1 FROM buckets WHERE id = ?", SQL_INT(bucket->id)))
        return;
    if (bucket->id == bucket->dictionary)
        insert_run(&writer->sql, &writer->run);
    insert_bucket(&writer->sql, bucket);
}

/* If a new database could not be made at once, this tries again. */
static void begin(struct writer *writer)
{
    if (writer->databases && !schema_is_ready(&writer->sql)) {
        sql_close(&writer->sql);
        schema_open_for_writing(&writer->sql, writer->path);
    }
    sql_check_in_place(&writer->sql);
    sql_script(&writer->sql, "BEGIN IMMEDIATE");
    for (size_t i = writer->rewritten; i < writer->committed.count; i++)
        insert_once(writer, writer->committed.at[i]);
}

static struct error *commit(struct writer *writer)
{
    sql_script(&writer->sql, "COMMIT");
    TRY(writer_finish(writer));
    writer->rewritten = writer->committed.count;
    writer->may_be_too_large = true;
    return NULL;
}

struct error *writer_put_bucket(struct writer *writer, struct packed_bucket *bucket)
{
    begin(writer);
    insert_once(writer, bucket);
    TRY(commit(writer));
    if (bucket->id == bucket->dictionary) {
        packed_buckets_deinit(&writer->committed);
        writer->may_have_work = true;
    }
    array_push(&writer->committed, packed_bucket_share(bucket));
    writer->rewritten = writer->committed.count;
    return NULL;
}

struct error *writer_put_notes(struct writer *writer, const char *identity, const char *path,
                               const struct buffer *notes, const kept_code_list *code)
{
    begin(writer);
    insert_notes(&writer->sql, identity, path, notes, code);
    return commit(writer);
}

bool writer_tidy(struct writer *writer)
{
    struct sql *sql = &writer->sql;

    if (writer->rewritten < writer->committed.count) {
        begin(writer);
        return !error_dismiss(commit(writer));
    }
    writer->may_be_too_large = writer->may_be_too_large && expire_by_size(sql, writer->limits);
    if (!writer->may_be_too_large && writer->may_have_work)
        writer->may_be_too_large = writer->may_have_work =
            expire_by_age(sql, writer->limits) || rollup_step(sql, writer->limits, &writer->rollup);

    /* What went wrong will stop the next bucket too, and be reported then. */
    return !error_dismiss(writer_finish(writer)) && writer->may_be_too_large;
}

void writer_check(struct writer *writer)
{
    struct sql *sql = &writer->sql;

    if (sql_run(sql, "SELECT quick_check != 'ok' FROM pragma_quick_check(1)"))
        sql_fail(sql, error_create(ERROR_CORRUPT, "it fails SQLite's check"));
    error_destroy(writer_finish(writer));
}
