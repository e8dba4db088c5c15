#include <math.h>
#include <stdio.h>
#include <string.h>

#include "format.h"
#include "grid.h"
#include "view.h"

static const char *const name_keys[][2] = {
    {"function", "FUNCTION"}, {"object", "OBJECT"}, {"comm", "COMM"},
    {"thread", "THREAD"},     {"cgroup", "CGROUP"}, {"container_name", "CONTAINER"},
    {"image", "IMAGE"},       {"pod", "POD"},       {"namespace", "NAMESPACE"},
    {"workload", "WORKLOAD"}, {"host", "HOST"},
};

static char *format_change(const json_t *rates)
{
    double change = json_get_number(rates, "cores") - json_get_number(rates, "base_cores");
    double before = json_get_number(rates, "base_seconds");
    const char *mark = json_get_bool(rates, "significant") ? "*"
                       : json_get_bool(rates, "displaced") ? "~"
                                                           : " ";

    if (before > 0)
        return memory_format("%+.0f%% %s", 100 * (json_get_number(rates, "seconds") / before - 1),
                             mark);
    if (json_object_get(rates, "seconds"))
        return memory_format("%s %s", json_get_number(rates, "seconds") > 0 ? "new" : "-", mark);
    return fabs(change) < 0.005 ? memory_format("0.00 %s", mark)
                                : memory_format("%+.2f %s", change, mark);
}

static char *format_both(const json_t *rates)
{
    bool in_seconds = json_object_get(rates, "seconds");

    return memory_format("%.2f -> %.2f",
                         json_get_number(rates, in_seconds ? "base_seconds" : "base_cores"),
                         json_get_number(rates, in_seconds ? "seconds" : "cores"));
}

static void put_rates(struct grid *grid, const json_t *rates)
{
    AUTO_FREE char *both = format_both(rates);
    AUTO_FREE char *change = format_change(rates);

    grid_put(grid, both);
    grid_put(grid, change);
}

static void print_rows(const json_t *rows)
{
    const json_t *first = json_array_get(rows, 0);
    struct grid grid = {0};
    size_t index;
    json_t *row;

    grid_add_column(&grid, "SELF", COLUMN_NUMBER);
    grid_add_column(&grid, "CHANGE  ", COLUMN_NUMBER);
    grid_add_column(&grid, "TOTAL", COLUMN_NUMBER);
    grid_add_column(&grid, "CHANGE  ", COLUMN_NUMBER);
    for (size_t i = 0; i < COUNT_OF(name_keys); i++) {
        if (json_object_get(first, name_keys[i][0]))
            grid_add_column(&grid, name_keys[i][1], COLUMN_LONG_TEXT);
    }
    json_array_foreach (rows, index, row) {
        AUTO_FREE char *place = format_place(row);
        AUTO_FREE char *function = format_function(row);

        put_rates(&grid, json_object_get(row, "self"));
        put_rates(&grid, json_object_get(row, "total"));
        for (size_t i = 0; i < COUNT_OF(name_keys); i++) {
            AUTO_FREE char *name =
                memory_format("%s%s%s", i ? json_get_string(row, name_keys[i][0]) : function,
                              i == 0 && *place ? " at " : "", i == 0 ? place : "");

            if (json_object_get(first, name_keys[i][0]))
                grid_put(&grid, name);
        }
    }
    grid_finish(&grid);
}

static void print_diff(const json_t *reply, const json_t *params)
{
    const json_t *base = json_object_get(reply, "base"),
                 *overall = json_object_get(reply, "overall");
    AUTO_FREE char *both = format_both(overall);
    AUTO_FREE char *change = format_change(overall);

    if (!json_is_boolean(json_object_get(reply, "significant")) ||
        json_get_number(reply, "samples") + json_get_number(base, "samples") == 0)
        return;
    printf("against: ");
    view_print_headline(base);
    printf("\ntotal: %s %s%s  %s\n", both,
           json_get_bool(reply, "whole_runs") ? "seconds for the entire run"
                                              : format_rate_unit(reply, false),
           json_object_get(reply, "events") ? " a second" : "", change);
    puts(json_get_bool(reply, "significant")
             ? "* marks changes that are larger than sampling noise"
             : "nothing significant changed: all of this is within sampling noise");
    if (json_get_bool(reply, "displaced"))
        format_print_wrapped(
            "~ marks functions that were displaced: the program had no CPU time to spare, so they "
            "got less when others took more. It would look the same if they had become faster.",
            0);
    if (json_array_size(json_object_get(reply, "rows"))) {
        printf("\n");
        print_rows(json_object_get(reply, "rows"));
    }
}

const struct view view_diff = {
    .print = print_diff, .list = "rows", .usual_rows = 15, .frames_itself = true};
