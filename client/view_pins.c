/* Pins and marks. */
#include <stdio.h>

#include "format.h"
#include "grid.h"
#include "protocol/units.h"
#include "view.h"

static void print_pins(const json_t *reply, const json_t *params)
{
    const json_t *pins = json_object_get(reply, "pins");
    struct grid grid = {0};
    size_t index;
    json_t *pin;

    if (json_array_size(pins) == 0) {
        fputs("there are no pins\n", stderr);
        return;
    }
    grid_add_column(&grid, "WINDOW", COLUMN_TEXT);
    grid_add_column(&grid, "SIZE", COLUMN_NUMBER);
    grid_add_column(&grid, "DETAIL", COLUMN_TEXT);
    grid_add_column(&grid, "NAME", COLUMN_LONG_TEXT);
    json_array_foreach (pins, index, pin) {
        grid_put(&grid,
                 format_span(json_get_number(pin, "since"), json_get_number(pin, "until")).text);
        grid_put(&grid, units_format_size((int64_t)json_get_number(pin, "size_bytes")).text);
        grid_put(&grid, json_get_bool(pin, "fine") ? "full" : "rolled up");
        grid_put(&grid, json_get_string(pin, "name"));
    }
    grid_finish(&grid);
}

/* A new mark is shown alone. */
static void print_marks(const json_t *reply, const json_t *params)
{
    const json_t *marks = json_object_get(reply, "marks"), *added = json_object_get(reply, "id");
    struct grid grid = {0};
    size_t index;
    json_t *mark;

    if (json_array_size(marks) == 0) {
        fputs("there are no marks\n", stderr);
        return;
    }
    grid_add_column(&grid, "ID", COLUMN_NUMBER);
    grid_add_column(&grid, "TIME", COLUMN_TEXT);
    grid_add_column(&grid, "TEXT", COLUMN_LONG_TEXT);
    json_array_foreach (marks, index, mark) {
        AUTO_FREE char *id = memory_format("%.0f", json_get_number(mark, "id"));

        if (added && !json_equal(added, json_object_get(mark, "id")))
            continue;
        grid_put(&grid, id);
        grid_put(&grid, format_zoned_moment(json_get_number(mark, "at")).text);
        grid_put(&grid, json_get_string(mark, "text"));
    }
    grid_finish(&grid);
}

const struct view view_pin = {.print = print_pins}, view_mark = {.print = print_marks};
