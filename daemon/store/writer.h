/* The connection that writes, and all that it does. Private to the store, and used by one thread.
 *
 * Files that have been deleted are made again, and a damaged database is repaired. */
#pragma once

#include "profile/pack.h"
#include "store/access.h"
#include "store/db_files.h"
#include "store/rollup.h"

/* One sort of work that is done between writes. After a failure it rests, longer each time. */
struct upkeep {
    bool is_due;
    int64_t rest_ns, rested_ns;
};

struct writer {
    struct db_files files;
    struct store_limits limits;
    struct job_health *jobs;
    struct sql sql;
    int64_t last_run, last_bucket; /* the ids that were taken at the start */
    struct run run;

    /* Readers hold it while they connect, and the writer while it opens or moves the files. */
    pthread_mutex_t files_lock;
    bool is_open;
    _Atomic unsigned openings;

    /* Those of the latest dictionary: a new database needs their words. */
    packed_buckets committed;
    size_t rewritten;

    unsigned buckets_until_forgotten; /* that its files were deleted */
    bool has_lost_history;

    struct upkeep expiry, rollups, repair;
    bool may_be_too_old;
    struct rollup *rollup;
    _Atomic int64_t pinned_bytes; /* when the housekeeping was last done */
};

/* Deinit it even if this fails. A disk that is full or read-only, or damage that cannot be repaired
 * yet, does not make it fail: each write then tries to open the database again. */
MUST_CHECK struct error *writer_init(struct writer *writer, const char *path,
                                     struct store_limits limits, struct job_health *jobs);
void writer_deinit(struct writer *writer);

void writer_set_limits(struct writer *writer, struct store_limits limits);

/* One that has failed can be tried again. */
MUST_CHECK struct error *writer_put_bucket(struct writer *writer, struct packed_bucket *bucket);
MUST_CHECK struct error *writer_put_debug_info(struct writer *writer, const char *identity,
                                               const char *path, const struct buffer *debug_info,
                                               const kept_code_list *code);
MUST_CHECK struct error *writer_change(struct writer *writer, store_change_fn *change,
                                       void *context);

/* Takes one small step of housekeeping. Returns false if there was none to take. */
bool writer_tidy(struct writer *writer);

/* Puts missing files back. With `reads_all` it looks for damage too, which takes a while. */
void writer_check(struct writer *writer, bool reads_all);

/* Returns true if damage had been found, and is now repaired. */
bool writer_repair(struct writer *writer);

/* Gives a warning if pins take all the room, or else "". */
void writer_describe_pins(int64_t pinned_bytes, struct store_limits limits, char *text,
                          size_t size_bytes);

/* NULL unless its files were deleted a moment ago. It has made them again. */
struct error *writer_recent_trouble(const struct writer *writer);
