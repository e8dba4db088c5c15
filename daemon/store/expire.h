/* Keeps the history within its age and size, by dropping the oldest dictionary whole. */
#pragma once

#include "store/sql.h"
#include "store/store.h"

/* Drops one at most, and never the newest. Returns whether it did. */
bool expire_step(struct sql *sql, const struct store_limits *limits);
