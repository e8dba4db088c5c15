/* Copies all that can be read of a damaged database into a new one. */
#pragma once

#include "store/store.h"

/* `run` is the one that is recording, or NULL. No connection that writes may be open. */
MUST_CHECK struct error *salvage_database(const char *damaged_path, const char *new_path,
                                          struct store_limits limits, const struct run *run);

/* The highest ids that a repair would find. It writes nothing. */
MUST_CHECK struct error *salvage_last_ids(const char *damaged_path, int64_t *run, int64_t *bucket);
