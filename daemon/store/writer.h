/* The connection that writes, and all that it does. Private to the store, and used by one thread.
 *
 * A database that turns out to be corrupt is renamed, never deleted, and a new one is begun. */
#pragma once

#include "profile/pack.h"
#include "store/rollup.h"
#include "store/store.h"

struct writer {
    const char *path;
    struct store_limits limits;
    struct sql sql;
    struct run run;

    /* Those of the latest dictionary: a new database needs their words. */
    packed_buckets committed;
    size_t rewritten;
    char *set_aside;            /* where the last corrupt database went, or NULL */
    _Atomic unsigned databases; /* how many were set aside */

    struct rollup *rollup;
    bool may_be_too_large, may_have_work;
};

/* Deinit it even if this fails. */
MUST_CHECK struct error *writer_init(struct writer *writer, const char *path,
                                     struct store_limits limits);
void writer_deinit(struct writer *writer);

/* Writes nothing yet, so that a full disk does not keep profd from starting. */
MUST_CHECK struct error *writer_begin_run(struct writer *writer, const struct run *run,
                                          int64_t *bucket_id);

/* Each is one transaction. */
MUST_CHECK struct error *writer_put_bucket(struct writer *writer, struct packed_bucket *bucket);
MUST_CHECK struct error *writer_put_notes(struct writer *writer, const char *identity,
                                          const char *path, const struct buffer *notes,
                                          const kept_code_list *code);

/* Takes one small step of housekeeping. Returns false if there was none to take. */
bool writer_tidy(struct writer *writer);

/* Reads the whole database, which takes a while. */
void writer_check(struct writer *writer);

/* Ends a piece of work on the connection, and gives its error. */
MUST_CHECK struct error *writer_finish(struct writer *writer);
