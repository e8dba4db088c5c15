/* Reads rows straight from the pages of an SQLite file and its WAL, as "Database File Format" in
 * SQLite's manual lays them out. SQLite itself stops at the first damaged page, and cannot reach
 * the pages beneath one. Its recovery extension is in no shared library. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/cursor.h"
#include "base/error.h"

enum {
    RAW_SCHEMA_ROOT = 1,
    RAW_MAX_COLUMNS = 32
};

struct raw_value {
    enum {
        RAW_NULL,
        RAW_INTEGER,
        RAW_TEXT,
        RAW_BLOB
    } type;
    int64_t integer;
    struct cursor bytes;
};

struct raw_row {
    struct raw_value values[RAW_MAX_COLUMNS]; /* an index's end with the row's id */
    size_t count;
    bool is_whole; /* if not, its last bytes were on a damaged page, and are zeros */
};

struct raw_pages;

/* Closing any descriptor of a file drops the process's locks on it, so no connection that writes
 * may be open meanwhile. */
MUST_CHECK struct error *raw_pages_open(const char *path, struct raw_pages **pages);
void raw_pages_close(struct raw_pages **pages);

/* PRAGMA user_version, or 0 if the header is damaged. */
int64_t raw_pages_user_version(const struct raw_pages *pages);

typedef void raw_row_visitor(void *context, const struct raw_row *row);

/* Gives every row of a table or index that can be read, in no order. Returns whether all could. */
bool raw_pages_read_tree(struct raw_pages *pages, uint32_t root, raw_row_visitor *visit,
                         void *context);
