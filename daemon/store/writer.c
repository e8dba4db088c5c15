#include "store/writer.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/log.h"
#include "protocol/units.h"
#include "store/expire.h"
#include "store/insert.h"
#include "store/pins.h"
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

/* Leaves the error, if there is one, on a connection that is closed. */
static void open_database(struct writer *writer)
{
    sql_close(&writer->sql);
    schema_open_for_writing(&writer->sql, writer->path);

    struct error *error = sql_take_error(&writer->sql);
    if (error)
        sql_close_untouched(&writer->sql);
    writer->is_open = !error;
    sql_fail(&writer->sql, error);
}

static struct error *set_aside(struct writer *writer, const char *why)
{
    AUTO_FREE char *aside = memory_format("%s.corrupt-%" PRId64, writer->path, clock_wall_ms());

    rollup_abandon(TAKE(writer->rollup));
    writer->is_open = false;
    sql_close_untouched(&writer->sql);
    TRY(rename_files(writer->path, aside));
    log_warning("%s is corrupt (%s): it is now %s, and a new history begins", writer->path, why,
                aside);
    free(writer->set_aside);
    writer->set_aside = TAKE(aside);
    writer->rewritten = 0;
    open_database(writer);
    error_destroy(sql_take_error(&writer->sql));
    writer->databases++;
    return NULL;
}

/* Ends a piece of work on the connection, and gives its error. */
static struct error *settle(struct writer *writer)
{
    struct error *error = sql_take_error(&writer->sql);
    struct error *worse =
        error && error->code == ERROR_CORRUPT ? set_aside(writer, error->message) : NULL;

    if (worse)
        error_destroy(error);
    return worse ?: error;
}

static struct error *finish(struct writer *writer)
{
    return error_prefix(settle(writer), "cannot write to %s", writer->path);
}

/* A look that changes nothing comes first, so that what is refused stays untouched. */
static void read_last_ids(struct writer *writer)
{
    AUTO_SQL struct sql found = {0};

    schema_open_as_found(&found, writer->path);
    writer->last_run = sql_run(&found, "SELECT max(id) FROM runs");
    writer->last_bucket = sql_run(&found, "SELECT max(last_bucket) FROM dictionaries");
    sql_fail(&writer->sql, sql_take_error(&found));
}

struct error *writer_init(struct writer *writer, const char *path, struct store_limits limits)
{
    *writer = (struct writer){path, limits, .may_be_too_large = true, .may_have_work = true};
    read_last_ids(writer);

    bool knows_ids = !writer->sql.error;
    if (knows_ids)
        open_database(writer);

    struct error *error = settle(writer);
    if (!error || !(writer->databases || (knows_ids && error->code == ERROR_UNAVAILABLE)))
        return error;
    error_destroy(error);
    return NULL;
}

void writer_deinit(struct writer *writer)
{
    rollup_abandon(writer->rollup);
    sql_close(&writer->sql);
    packed_buckets_deinit(&writer->committed);
    free(writer->set_aside);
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

static uint64_t size_of(const char *path, const char *suffix)
{
    AUTO_FREE char *whole = memory_format("%s%s", path, suffix);
    struct stat status;

    return stat(whole, &status) == 0 ? (uint64_t)status.st_size : 0;
}

uint64_t writer_size_bytes(const char *path)
{
    return size_of(path, "") + size_of(path, "-wal");
}

/* While a reader stays in a transaction the WAL only grows, and expiry would add to it. */
static void check_wal(struct writer *writer)
{
    uint64_t piece_bytes = limits_largest_piece_bytes(writer->limits);

    if (size_of(writer->path, "-wal") > 3 * MIB / 2 &&
        writer_size_bytes(writer->path) + 2 * piece_bytes > writer->limits.max_size_bytes &&
        sql_run(&writer->sql, "PRAGMA wal_checkpoint(TRUNCATE)"))
        sql_fail(&writer->sql, error_create(ERROR_UNAVAILABLE,
                                            "its WAL has reached max-size, because a "
                                            "reader keeps a transaction open (end that reader)"));
}

static void begin(struct writer *writer)
{
    if (writer->is_open)
        sql_check_in_place(&writer->sql);
    else
        open_database(writer);
    check_wal(writer);
    sql_script(&writer->sql, "BEGIN IMMEDIATE");
    for (size_t i = writer->rewritten; i < writer->committed.count; i++)
        insert_once(writer, writer->committed.at[i]);
}

static struct error *commit(struct writer *writer)
{
    sql_script(&writer->sql, "COMMIT");
    TRY(finish(writer));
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
    size_t pending_bytes = 0;

    begin(writer);
    insert_notes(&writer->sql, identity, path, notes);
    array_each (kept, code) {
        /* All at once, a large file's code would take the database and its WAL past the cap. */
        if (pending_bytes > limits_largest_piece_bytes(writer->limits) / 2) {
            TRY(commit(writer));
            while (expire_by_size(&writer->sql, writer->limits))
                continue;
            begin(writer);
            pending_bytes = 0;
        }
        insert_code(&writer->sql, identity, kept);
        pending_bytes += kept->packed.count;
    }
    return commit(writer);
}

struct error *writer_change(struct writer *writer, store_change_fn *change, void *context)
{
    begin(writer);

    struct error *refusal = change(&writer->sql, writer->limits, context);
    if (!refusal) {
        writer->may_have_work = true;
        return commit(writer);
    }

    /* After a failure, a change sees no rows, and refuses for the wrong reason. */
    sql_script(&writer->sql, "ROLLBACK");

    struct error *failure = finish(writer);
    if (failure)
        error_destroy(refusal);
    return failure ?: refusal;
}

void writer_describe_pins(const struct writer *writer, char *text, size_t size_bytes)
{
    int64_t pinned_bytes = writer->pinned_bytes;

    *text = '\0';
    if (pinned_bytes > limits_room_bytes(writer->limits))
        snprintf(text, size_bytes,
                 "pins hold %s, so a max-size of %s leaves no room for other history, and may be "
                 "exceeded (remove a pin, or raise max-size)",
                 units_format_size(pinned_bytes).text,
                 units_format_size((int64_t)writer->limits.max_size_bytes).text);
}

static void weigh_pins(struct writer *writer)
{
    bool had_room = writer->pinned_bytes <= limits_room_bytes(writer->limits);
    int64_t pinned_bytes = pins_size_bytes(&writer->sql);
    char warning[256];

    if (!writer->sql.error)
        writer->pinned_bytes = pinned_bytes;
    writer_describe_pins(writer, warning, sizeof warning);
    if (had_room && *warning)
        log_warning("%s", warning);
}

bool writer_tidy(struct writer *writer)
{
    struct sql *sql = &writer->sql;
    bool had_work = writer->may_have_work;

    if (!writer->is_open)
        return false;
    if (writer->rewritten < writer->committed.count) {
        begin(writer);
        return !error_dismiss(commit(writer));
    }
    if (writer->may_be_too_large || writer->may_have_work)
        check_wal(writer);
    writer->may_be_too_large = writer->may_be_too_large && expire_by_size(sql, writer->limits);
    if (!writer->may_be_too_large && writer->may_have_work && !sql->error)
        writer->may_be_too_large = writer->may_have_work =
            expire_by_age(sql, writer->limits) || rollup_step(sql, writer->limits, &writer->rollup);
    if (had_work && !writer->may_have_work)
        weigh_pins(writer);

    /* What went wrong will stop the next bucket too, and be reported then. */
    return !error_dismiss(finish(writer)) && writer->may_be_too_large;
}

void writer_check(struct writer *writer)
{
    struct sql *sql = &writer->sql;

    if (!writer->is_open)
        return;
    sqlite3_db_release_memory(sql->handle); /* or it would check its cache */
    if (sql_run(sql, "SELECT quick_check != 'ok' FROM pragma_quick_check(1)"))
        sql_fail(sql, error_create(ERROR_CORRUPT, "it fails SQLite's check"));
    error_destroy(finish(writer));
}
