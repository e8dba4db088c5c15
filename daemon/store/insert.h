/* Writes runs, buckets and notes into the tables. The caller holds the transaction. */
#pragma once

#include "profile/pack.h"
#include "store/sql.h"
#include "store/store.h"

/* Unless it is there already. */
void insert_run(struct sql *sql, const struct run *run);
void insert_bucket(struct sql *sql, const struct packed_bucket *bucket);
void insert_notes(struct sql *sql, const char *identity, const char *path,
                  const struct buffer *notes);
void insert_code(struct sql *sql, const char *identity, const struct kept_code *code);
