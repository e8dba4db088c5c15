/* Keeps the history within its limits, a small step at a time. What is pinned stays, and so does
 * the dictionary that is being written. */
#pragma once

#include <stdbool.h>

#include "store/limits.h"
#include "store/sql.h"

/* Both return whether there was anything to do. */
bool expire_by_age(struct sql *sql, struct store_limits limits);
bool expire_by_size(struct sql *sql, struct store_limits limits);
