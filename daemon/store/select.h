/* Reads the buckets of one dictionary from the tables, and what else merging them needs. */
#pragma once

#include "profile/crowd.h"
#include "profile/dictionary.h"
#include "profile/pack.h"
#include "store/sql.h"

#define ALL_TIME ((struct span){INT64_MIN, INT64_MAX})

/* In place of a kind. */
#define ALL_KINDS PROFILE_KIND_COUNT

struct bucket_visitor {
    /* Gets the buckets of one dictionary after another, each dictionary from its first. One that
     * lies outside the window comes only for its words. */
    struct error *(*visit)(void *context, const struct packed_bucket *bucket, bool in_window);
    void *context;

    /* Is asked about each of a roll-up's crowds, which come after it. NULL wants them all. */
    bool (*wants_crowd)(void *context, const struct roster *roster);
};

struct selection {
    struct span window;
    enum profile_kind kind;
    int64_t before_id; /* buckets from this one on are left out */
    struct bucket_visitor visitor;
};

/* A visitor's error becomes the connection's. */
void select_dictionary(struct sql *sql, const struct selection *selection, int64_t dictionary);
void select_crowds(struct sql *sql, const struct selection *selection, int64_t rollup);
void select_visit(struct sql *sql, const struct selection *selection,
                  const struct packed_bucket *bucket);

/* Gives the inlined call that each frame lies in, which a blur needs, and adds the names to the
 * dictionary. The caller frees it. */
uint32_t *select_inlined_calls(struct sql *sql, struct dictionary *dictionary);
