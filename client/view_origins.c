#include <stdio.h>
#include <string.h>

#include "format.h"
#include "grid.h"
#include "view.h"

enum {
    CHAIN_SHOWN = 4
};

static void put_cells(struct grid *grid, const char *const *cells, size_t count)
{
    for (size_t i = 0; i < count; i++)
        grid_put(grid, cells[i]);
}

/* The chain is what tells rows apart, so it goes on until it differs from every other row's. */
static size_t depth_to_show(const json_t *rows, const json_t *row)
{
    const json_t *frames = json_object_get(row, "frames");
    size_t depth = CHAIN_SHOWN, index;
    json_t *other;

    json_array_foreach (rows, index, other) {
        const json_t *others = json_object_get(other, "frames");
        size_t same = 0;

        while (json_equal(json_array_get(frames, same), json_array_get(others, same)))
            same++;
        if (same >= depth && same < json_array_size(frames))
            depth = same + 1;
    }
    return depth;
}

static void put_origin(struct grid *grid, const json_t *reply, const json_t *row)
{
    const json_t *mostly = json_object_get(row, "mostly"), *frames = json_object_get(row, "frames");
    size_t depth = depth_to_show(json_object_get(reply, "rows"), row);
    const char *via = json_get_string(mostly, "via"), *entry = json_get_string(row, "entry");
    AUTO_FREE char *way =
        *via && !strstr(via, entry) ? memory_format("%s, by %s", entry, via) : NULL;
    const json_t *frame = json_array_get(frames, 0);
    AUTO_FREE char *place = format_place(frame);
    struct figure share = format_percent(json_get_number(row, "share"), 1);
    struct figure rate = format_rate(row, "", reply);

    put_cells(grid,
              (const char *[]){share.text, rate.text, way ?: entry,
                               frame ? json_get_string(frame, "function") : "", place,
                               json_get_string(row, "comm"), json_get_string(mostly, "function")},
              7);
    for (size_t i = 1; i < depth && strcmp(json_get_string(frame, "function"), "main") != 0 &&
                       (frame = json_array_get(frames, i));
         i++) {
        AUTO_FREE char *caller = memory_format("  %s", json_get_string(frame, "function"));
        AUTO_FREE char *site = format_place(frame);

        put_cells(grid, (const char *[]){"", "", "", caller, site, "", ""}, 7);
    }
}

static void put_interrupt(struct grid *grid, const json_t *reply, const json_t *row)
{
    grid_put(grid, format_percent(json_get_number(row, "share"), 1).text);
    grid_put(grid, format_rate(row, "", reply).text);
    grid_put(grid, json_get_string(row, "entry"));
    grid_put(grid, json_get_string(json_object_get(row, "mostly"), "function"));
}

static void add_columns(struct grid *grid, const json_t *reply, const char *const *titles)
{
    grid_add_column(grid, "  SHARE", COLUMN_NUMBER);
    grid_add_column(grid, format_rate_unit(reply, true), COLUMN_NUMBER);
    for (; *titles; titles++)
        grid_add_column(grid, *titles, COLUMN_LONG_TEXT);
}

static void print_origins(const json_t *reply, const json_t *params)
{
    struct grid origins = {0}, interrupts = {0};
    size_t index;
    json_t *row;

    if (!json_get_number(reply, "samples"))
        return;
    printf("\n");
    if (!json_array_size(json_object_get(reply, "rows")))
        printf("none of these samples is in the kernel; profctl top shows where they are\n");
    json_array_foreach (json_object_get(reply, "rows"), index, row) {
        bool is_interrupt = json_get_bool(row, "interrupt");
        struct grid *grid = is_interrupt ? &interrupts : &origins;

        if (!grid->columns.count)
            add_columns(grid, reply,
                        is_interrupt
                            ? (const char *[]){"INTERRUPT", "MOSTLY IN", NULL}
                            : (const char *[]){"ENTRY", "FROM", "LINE", "COMM", "MOSTLY IN", NULL});
        (is_interrupt ? put_interrupt : put_origin)(grid, reply, row);
    }

    bool has_both = origins.columns.count && interrupts.columns.count;
    if (origins.columns.count)
        grid_finish(&origins);
    if (has_both)
        printf("\n");
    if (interrupts.columns.count)
        grid_finish(&interrupts);
}

const struct view view_origins = {
    .print = print_origins, .list = "rows", .usual_rows = 10, .frames_itself = true};
