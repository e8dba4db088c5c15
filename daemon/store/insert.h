/* Writes runs, buckets and debug info into the tables. The caller holds the transaction. */
#pragma once

#include "profile/pack.h"
#include "store/sql.h"
#include "store/store.h"

/* Unless it is there already. */
void insert_run(struct sql *sql, const struct run *run);
void insert_bucket(struct sql *sql, const struct packed_bucket *bucket);
void insert_debug_info(struct sql *sql, const char *identity, const char *path,
                       const struct buffer *debug_info);
void insert_code(struct sql *sql, const char *identity, const struct kept_code *code);
