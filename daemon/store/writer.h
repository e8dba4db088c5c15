/* The connection that writes, and all that it does. Private to the store, and used by one thread.
 *
 * A database that turns out to be corrupt is renamed, never deleted, and a new one is begun. */
#pragma once

#include "profile/pack.h"
#include "store/access.h"
#include "store/rollup.h"

struct writer {
    const char *path;
    struct store_limits limits;
    struct sql sql;
    atomic_bool is_open;
    int64_t last_run, last_bucket; /* the ids that were taken at the start */
    struct run run;

    /* Those of the latest dictionary: a new database needs their words. */
    packed_buckets committed;
    size_t rewritten;
    char *set_aside;            /* where the last corrupt database went, or NULL */
    _Atomic unsigned databases; /* how many were set aside */

    struct rollup *rollup;
    bool may_be_too_large, may_have_work;
    _Atomic int64_t pinned_bytes; /* when the housekeeping was last done */
};

/* Deinit it even if this fails. A full disk does not make it fail: each write then tries to open
 * the database again. */
MUST_CHECK struct error *writer_init(struct writer *writer, const char *path,
                                     struct store_limits limits);
void writer_deinit(struct writer *writer);

/* One that has failed can be tried again. */
MUST_CHECK struct error *writer_put_bucket(struct writer *writer, struct packed_bucket *bucket);
MUST_CHECK struct error *writer_put_notes(struct writer *writer, const char *identity,
                                          const char *path, const struct buffer *notes,
                                          const kept_code_list *code);
MUST_CHECK struct error *writer_change(struct writer *writer, store_change_fn *change,
                                       void *context);

/* Takes one small step of housekeeping. Returns false if there was none to take. */
bool writer_tidy(struct writer *writer);

/* Gives a warning if pins take all the room, or else "". Any thread may call it. */
void writer_describe_pins(const struct writer *writer, char *text, size_t size_bytes);

/* With the WAL. Any thread may call it. */
uint64_t writer_size_bytes(const char *path);

/* Reads the whole database, which takes a while. */
void writer_check(struct writer *writer);
