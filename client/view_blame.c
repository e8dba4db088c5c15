#include <stdio.h>
#include <string.h>

#include "format.h"
#include "grid.h"
#include "protocol/cgroup_path.h"
#include "protocol/container_names.h"
#include "view.h"

/* A lesser row would show as no threads at all. */
#define LEAST_THREADS 0.005

static void put_waiter(struct grid *grid, const json_t *waiter)
{
    const char *function = json_get_string(waiter, "function");
    AUTO_FREE char *command = format_command(waiter);
    AUTO_BUFFER struct buffer text = {0};

    buffer_printf(&text, "%s", command);
    if (json_get_number(waiter, "processes") > 1)
        buffer_printf(&text, " (%.0f)", json_get_number(waiter, "processes"));
    buffer_printf(&text, "%s%s", *function ? ": " : "", function);
    grid_put(grid, buffer_string(&text));
}

static void put_blocker(struct grid *grid, const json_t *row, const json_t *by)
{
    const char *comm = json_get_string(by, "comm"), *thread = json_get_string(by, "thread");
    bool is_own = json_equal(json_object_get(by, "pid"),
                             json_object_get(json_object_get(row, "waiter"), "pid"));
    AUTO_FREE char *place = is_own ? NULL : container_describe(by) ?: cgroup_path_unit(json_get_string(by, "cgroup"));
    AUTO_BUFFER struct buffer text = {0};

    buffer_printf(&text, "%s[%.0f]", comm, json_get_number(by, "pid"));
    if (json_get_number(by, "processes") > 1)
        buffer_printf(&text, " and %.0f more", json_get_number(by, "processes") - 1);
    else if (*thread && strcmp(thread, comm) != 0)
        buffer_printf(&text, " thread %s", thread);
    else if (*thread && json_get_number(by, "tid") != json_get_number(by, "pid"))
        buffer_printf(&text, " thread %.0f", json_get_number(by, "tid"));
    if (place)
        buffer_printf(&text, " in %s", place);
    grid_put(grid, buffer_string(&text));
}

/* Its own code, and the call that it waits in. */
static void put_doing(struct grid *grid, const json_t *row, const json_t *by)
{
    const char *function = json_get_string(by, "function"), *callee = NULL;
    AUTO_BUFFER struct buffer text = {0};
    size_t index;
    json_t *frame;

    json_array_foreach (json_object_get(by, "frames"), index, frame) {
        if (strcmp(json_get_string(frame, "function"), function) == 0)
            break;
        callee = json_get_string(frame, "function");
    }
    if (json_get_bool(row, "deadlock"))
        buffer_printf(&text, "DEADLOCK: ");
    else if (strcmp(json_get_string(by, "cause"), "idle") == 0)
        buffer_printf(&text, "idle: ");
    if (callee && strcmp(json_get_string(by, "cause"), "cpu") != 0)
        buffer_printf(&text, "%s < ", callee);
    buffer_printf(&text, "%s", *function ? function : "-");
    grid_put(grid, buffer_string(&text));
}

static bool is_negligible(const json_t *row)
{
    return json_get_number(row, "threads") < LEAST_THREADS;
}

static void print_blame(const json_t *reply, const json_t *params)
{
    struct grid grid = {0};
    size_t index;
    json_t *row;

    grid_add_column(&grid, "THREADS", COLUMN_NUMBER);
    grid_add_column(&grid, "CAUSE", COLUMN_TEXT);
    grid_add_column(&grid, "WAITER", COLUMN_LONG_TEXT);
    grid_add_column(&grid, "BLOCKED BY", COLUMN_LONG_TEXT);
    grid_add_column(&grid, "DOING", COLUMN_LONG_TEXT);
    json_array_foreach (json_object_get(reply, "rows"), index, row) {
        const json_t *by = json_object_get(row, "by");
        const char *target = json_get_string(row, "target");

        if (index > 0 && is_negligible(row))
            break;
        grid_put(&grid, format_cores(json_get_number(row, "seconds"), reply).text);
        grid_put(&grid, json_get_string(row, "cause"));
        put_waiter(&grid, json_object_get(row, "waiter"));
        if (json_is_object(by)) {
            put_blocker(&grid, row, by);
            put_doing(&grid, row, by);
        } else {
            AUTO_FREE char *unknown =
                memory_format("not known%s%s", *target ? ", on " : "", target);

            grid_put(&grid,
                     strcmp(json_get_string(row, "cause"), "throttled") == 0 ? target : unknown);
            grid_put(&grid, "");
        }
    }
    grid_finish(&grid);
}

const struct view view_blame = {
    .print = print_blame, .list = "rows", .usual_rows = 20, .is_negligible = is_negligible};
