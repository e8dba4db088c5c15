#include "store/store.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/thread.h"
#include "store/expire.h"
#include "store/insert.h"
#include "store/schema.h"

#define QUEUE_BUDGET_BYTES (8 * MIB)
#define RETRY_INTERVAL_NS NS_PER_S

struct queued_notes {
    char *identity;
    char *path;
    struct buffer packed;
    kept_code_list code;
    size_t size_bytes;
};

/* One transaction's worth: either a bucket, or a file's notes. */
struct write {
    struct packed_bucket *bucket;
    struct queued_notes *notes;
};

struct store {
    char *path;
    bool read_only;
    struct store_limits limits;
    struct sql sql;
    pthread_t thread;
    bool started;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    packed_buckets queue;
    size_t queue_bytes;
    ARRAY(struct queued_notes *) notes;
    size_t notes_bytes;
    bool closing;
    struct error *problem;
};

static struct store *create(const char *path)
{
    struct store *store = memory_new(struct store);

    *store = (struct store){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    store->path = memory_copy_string(path);
    return store;
}

static struct error *finish_opening(struct store *store, struct sql *sql, struct store **opened)
{
    struct error *error = error_prefix(sql_take_error(sql), "cannot open %s", store->path);

    if (error)
        error_destroy(store_close(store));
    else
        *opened = store;
    return error;
}

struct error *store_open(const char *path, struct store_limits limits, struct store **opened)
{
    struct store *store = create(path);

    store->limits = limits;
    schema_open_for_writing(&store->sql, path);
    return finish_opening(store, &store->sql, opened);
}

struct error *store_open_read_only(const char *path, struct store **opened)
{
    AUTO_SQL struct sql sql = {0};

    if (access(path, R_OK) < 0)
        return error_from_errno("cannot open %s", path);

    struct store *store = create(path);
    store->read_only = true;
    schema_open_for_reading(&sql, path, false);
    return finish_opening(store, &sql, opened);
}

static void destroy_notes(struct queued_notes *notes)
{
    free(notes->identity);
    free(notes->path);
    buffer_deinit(&notes->packed);
    kept_code_list_deinit(&notes->code);
    free(notes);
}

/* Gives the next thing to write, which stays queued. Returns false when all is done. */
static bool wait_for_write(struct store *store, struct write *write)
{
    int64_t retry_ns = clock_monotonic_ns() + RETRY_INTERVAL_NS;
    LOCK_SCOPE(&store->lock);

    while (store->problem && !store->closing &&
           clock_wait_until(&store->changed, &store->lock, retry_ns))
        continue;
    while (!store->queue.count && !store->notes.count && !store->closing)
        pthread_cond_wait(&store->changed, &store->lock);
    *write = (struct write){0};
    if (store->queue.count)
        write->bucket = store->queue.at[0];
    else if (store->notes.count)
        write->notes = store->notes.at[0];
    return write->bucket || write->notes;
}

/* Takes the error. Returns whether to go on. */
static bool settle(struct store *store, struct write write, struct error *error)
{
    LOCK_SCOPE(&store->lock);

    if (error && !store->problem)
        log_warning("%s; keeping buckets in memory meanwhile", error->message);
    if (!error && store->problem)
        log_info("writing to %s again", store->path);
    error_destroy(store->problem);
    store->problem = error;
    if (error)
        return !store->closing;

    if (write.bucket) {
        store->queue_bytes -= packed_bucket_size_bytes(write.bucket);
        packed_bucket_release(write.bucket);
        array_remove(&store->queue, 0);
    } else {
        store->notes_bytes -= write.notes->size_bytes;
        destroy_notes(write.notes);
        array_remove(&store->notes, 0);
    }
    return true;
}

static struct error *perform(struct store *store, struct write write)
{
    struct sql *sql = &store->sql;

    sql_check_in_place(sql);
    sql_script(sql, "BEGIN IMMEDIATE");
    if (write.notes)
        insert_notes(sql, write.notes->identity, write.notes->path, &write.notes->packed,
                     &write.notes->code);
    /* A commit that reported an error can have gone through. */
    else if (!sql_run(sql, "SELECT 1 FROM buckets WHERE id = ?", SQL_INT(write.bucket->id)))
        insert_bucket(sql, write.bucket);
    sql_script(sql, "COMMIT");
    return error_prefix(sql_take_error(sql), "cannot write to %s", store->path);
}

static void expire(struct store *store)
{
    enum {
        STEPS_PER_BUCKET = 8
    };

    for (int step = 0; step < STEPS_PER_BUCKET && expire_step(&store->sql, &store->limits); step++)
        continue;
    /* Whatever went wrong will stop the next bucket too, and be reported then. */
    error_destroy(sql_take_error(&store->sql));
}

static void *writer_main(void *self)
{
    struct store *store = self;

    for (struct write write;
         wait_for_write(store, &write) && settle(store, write, perform(store, write));) {
        if (write.bucket)
            expire(store);
    }
    return NULL;
}

struct error *store_begin_run(struct store *store, const struct run *run, int64_t *run_id,
                              int64_t *bucket_id)
{
    *run_id = insert_run(&store->sql, run);
    *bucket_id = sql_run(&store->sql, "SELECT max(id) FROM buckets") + 1;
    TRY(error_prefix(sql_take_error(&store->sql), "cannot write to %s", store->path));
    store->thread = thread_start("profd-store", writer_main, store);
    store->started = true;
    return NULL;
}

struct error *store_close(struct store *store)
{
    if (store->started) {
        pthread_mutex_lock(&store->lock);
        store->closing = true;
        pthread_cond_signal(&store->changed);
        pthread_mutex_unlock(&store->lock);
        pthread_join(store->thread, NULL);
    }

    struct error *error = error_prefix(store->problem, "%zu buckets were lost", store->queue.count);
    packed_buckets_deinit(&store->queue);
    array_each (notes, &store->notes)
        destroy_notes(*notes);
    array_deinit(&store->notes);
    sql_close(&store->sql);
    free(store->path);
    free(store);
    return error;
}

bool store_submit(struct store *store, struct packed_bucket *bucket)
{
    LOCK_SCOPE(&store->lock);

    if (store->queue_bytes >= QUEUE_BUDGET_BYTES)
        return false;
    store->queue_bytes += packed_bucket_size_bytes(bucket);
    array_push(&store->queue, packed_bucket_share(bucket));
    pthread_cond_signal(&store->changed);
    return true;
}

void store_list_queued(struct store *store, packed_buckets *list)
{
    LOCK_SCOPE(&store->lock);

    array_each (bucket, &store->queue)
        array_push(list, packed_bucket_share(*bucket));
}

void store_submit_notes(struct store *store, const char *identity, const char *path,
                        const struct buffer *notes, kept_code_list *code)
{
    LOCK_SCOPE(&store->lock);

    if (store->notes_bytes >= QUEUE_BUDGET_BYTES)
        return;

    struct queued_notes *queued = memory_new(struct queued_notes);
    *queued = (struct queued_notes){memory_copy_string(identity), memory_copy_string(path)};
    buffer_put(&queued->packed, notes->at, notes->count);
    queued->size_bytes = notes->count;
    if (code) {
        queued->code = *code;
        *code = (kept_code_list){0};
    }
    array_each (kept, &queued->code)
        queued->size_bytes += kept->packed.count;
    store->notes_bytes += queued->size_bytes;
    array_push(&store->notes, queued);
    pthread_cond_signal(&store->changed);
}

bool store_find_queued_notes(struct store *store, const char *identity, struct buffer *notes)
{
    LOCK_SCOPE(&store->lock);

    for (size_t i = store->notes.count; i-- > 0;) {
        const struct queued_notes *queued = store->notes.at[i];

        if (strcmp(queued->identity, identity) == 0) {
            buffer_put(notes, queued->packed.at, queued->packed.count);
            return true;
        }
    }
    return false;
}

void store_list_queued_code(struct store *store, const char *identity, uint64_t start,
                            kept_code_list *list)
{
    LOCK_SCOPE(&store->lock);

    for (size_t i = store->notes.count; i-- > 0;) {
        if (strcmp(store->notes.at[i]->identity, identity) != 0)
            continue;
        array_each (kept, &store->notes.at[i]->code) {
            struct kept_code copy = {kept->start, kept->size_bytes, kept->sources};

            if (kept->start == start)
                buffer_put(&copy.packed, kept->packed.at, kept->packed.count);
            array_push(list, copy);
        }
    }
}

static uint64_t size_of(const char *path, const char *suffix)
{
    AUTO_FREE char *whole = memory_format("%s%s", path, suffix);
    struct stat status;

    return stat(whole, &status) == 0 ? (uint64_t)status.st_size : 0;
}

struct store_health store_health(struct store *store)
{
    struct store_health health = {size_of(store->path, "") + size_of(store->path, "-wal")};
    LOCK_SCOPE(&store->lock);

    health.queued_buckets = store->queue.count;
    if (store->problem)
        snprintf(health.problem, sizeof health.problem, "%s", store->problem->message);
    return health;
}

const char *store_path(const struct store *store)
{
    return store->path;
}

bool store_is_read_only(const struct store *store)
{
    return store->read_only;
}
