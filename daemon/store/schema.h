/* Opens a database, and brings its tables to the version that this profd writes. */
#pragma once

#include "store/sql.h"

/* Creates and migrates as needed. A database that is newer, or not ours, is refused untouched. */
void schema_open_for_writing(struct sql *sql, const char *path);

/* Changes nothing on disk. `live` says that a writer in this process has the database open. */
void schema_open_for_reading(struct sql *sql, const char *path, bool live);

/* An empty one, in memory. */
void schema_open_in_memory(struct sql *sql);

/* Whether an opening for writing got to its end. */
bool schema_is_ready(struct sql *sql);
