/* Tables, laid out by libsmartcols. In a terminal, long names lose their middle to fit: a name's
 * start and a path's or an address's end are what tell rows apart. */
#pragma once

#include <stddef.h>

#include "base/array.h"

enum column_style {
    COLUMN_NUMBER,
    COLUMN_TEXT,
    COLUMN_LONG_TEXT
};

struct grid_column {
    char *title;
    enum column_style style;
    size_t width;
};

/* A zeroed grid is empty and ready. */
struct grid {
    ARRAY(struct grid_column) columns;
    ARRAY(char *) cells;
};

/* Prints the table and frees it. */
void grid_finish(struct grid *grid);

/* A table whose titles are NULL has no heading. */
void grid_add_column(struct grid *grid, const char *title, enum column_style style);

/* Cells fill rows from left to right. Any text may be given: it is escaped here. */
void grid_put(struct grid *grid, const char *text);
