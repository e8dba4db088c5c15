#include "grid.h"

#include <libsmartcols/libsmartcols.h>

#include "base/text.h"

struct grid grid_create(void)
{
    struct grid grid = {scols_new_table()};

    scols_table_set_column_separator(grid.table, "  ");
    scols_table_enable_noencoding(grid.table, 1);
    scols_table_enable_nowrap(grid.table, 1);
    return grid;
}

void grid_finish(struct grid *grid)
{
    scols_print_table(grid->table);
    scols_unref_table(grid->table);
}

void grid_add_column(struct grid *grid, const char *title, enum column_style style)
{
    static const int flags[] = {
        [COLUMN_NUMBER] = SCOLS_FL_RIGHT, [COLUMN_LONG_TEXT] = SCOLS_FL_TRUNC};

    scols_table_enable_noheadings(grid->table, !title);
    scols_table_new_column(grid->table, title, style == COLUMN_LONG_TEXT ? 0.3 : 0, flags[style]);
}

void grid_put(struct grid *grid, const char *text)
{
    if (grid->next_cell == 0)
        grid->line = scols_table_new_line(grid->table, NULL);
    scols_line_refer_data(grid->line, grid->next_cell, text_escape(text, TEXT_TERMINAL));
    grid->next_cell = (grid->next_cell + 1) % scols_table_get_ncols(grid->table);
}
