#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "format.h"
#include "grid.h"
#include "view.h"

static void put_source(struct grid *grid, const json_t *row, const char *key, const char *share_key)
{
    double share = json_get_number(row, share_key);
    AUTO_FREE char *with_share =
        memory_format("%s (%.0f%%)", json_get_string(row, key), 100 * share);

    grid_put(grid, share < 0.995 && strcmp(json_get_string(row, key), "none") != 0
                       ? with_share
                       : json_get_string(row, key));
}

static void print_table(const json_t *reply, const json_t *rows)
{
    struct grid grid = {0};
    size_t index;
    json_t *row;

    grid_add_column(&grid, "SELF", COLUMN_NUMBER);
    grid_add_column(&grid, "TOTAL", COLUMN_NUMBER);
    grid_add_column(&grid, "NAMES", COLUMN_TEXT);
    grid_add_column(&grid, "LINES", COLUMN_TEXT);
    grid_add_column(&grid, "UNWIND", COLUMN_TEXT);
    grid_add_column(&grid, "FILE", COLUMN_LONG_TEXT);
    json_array_foreach (rows, index, row) {
        grid_put(&grid, format_percent(json_get_number(row, "self_share"), 1).text);
        grid_put(&grid, format_percent(json_get_number(row, "total_share"), 1).text);
        put_source(&grid, row, "names", "named");
        put_source(&grid, row, "lines", "with_lines");
        grid_put(&grid, json_get_string(row, "unwind"));
        grid_put(&grid, json_get_string(row, "path"));
    }
    grid_finish(&grid);
}

/* Many files want the same remedy, so each is said once, with its files. */
static void print_remedies(const json_t *rows)
{
    AUTO_JSON json_t *files_by_remedy = json_object();
    size_t index, inner;
    json_t *row, *item, *files;
    const char *remedy;

    json_array_foreach (rows, index, row) {
        json_array_foreach (json_object_get(row, "remedies"), inner, item) {
            remedy = json_string_value(item) ?: "";
            if (!json_object_get(files_by_remedy, remedy))
                json_object_set_new(files_by_remedy, remedy, json_array());
            json_array_append(json_object_get(files_by_remedy, remedy), row);
        }
    }
    json_object_foreach (files_by_remedy, remedy, files) {
        AUTO_FREE char *text = text_escape(remedy, TEXT_TERMINAL);

        json_array_foreach (files, index, row) {
            AUTO_FREE char *name = format_name(row, "object");

            printf("%s%s", index ? ", " : "\n", name);
        }
        printf(":\n  %s\n", text);
    }
}

static void print_symbols(const json_t *reply, const json_t *params)
{
    print_table(reply, json_object_get(reply, "rows"));
    print_remedies(json_object_get(reply, "rows"));
}

const struct view view_symbols = {.print = print_symbols, .list = "rows", .usual_rows = 20};
