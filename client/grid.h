/* Tables, laid out by libsmartcols. In a terminal, long names are cut to fit. */
#pragma once

#include <stddef.h>

#include "base/json.h"

enum column_style {
    COLUMN_NUMBER,
    COLUMN_TEXT,
    COLUMN_LONG_TEXT
};

struct grid {
    struct libscols_table *table;
    struct libscols_line *line;
    size_t next_cell;
};

struct grid grid_create(void);

/* Prints the table and frees it. */
void grid_finish(struct grid *grid);

/* A table whose titles are NULL has no heading. */
void grid_add_column(struct grid *grid, const char *title, enum column_style style);

/* Cells fill rows from left to right. Any text may be given: it is escaped here. */
void grid_put(struct grid *grid, const char *text);
