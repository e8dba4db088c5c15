#include <ctype.h>
#include <langinfo.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/text.h"
#include "format.h"
#include "grid.h"
#include "protocol/units.h"
#include "view.h"

enum {
    MAX_COLUMNS = 240,
    MIN_COLUMNS = 10,
    USUAL_SCREEN_COLUMNS = 80,
    NAME_COLUMNS = 14,
    CHART_ROWS = 4,
    EIGHTHS = 8,
    SCALE_COLUMNS = 4,
    TOTAL = -1 /* in place of a group */
};

struct chart {
    const json_t *points;
    double since, column_seconds;
    int columns;
    const char *const *blocks;
};

static bool has_unicode(void)
{
    locale_t users = newlocale(LC_CTYPE_MASK, "", NULL);
    bool is_utf8 = users && strcmp(nl_langinfo_l(CODESET, users), "UTF-8") == 0;

    if (users)
        freelocale(users);
    return is_utf8;
}

/* The mean over a column, or NAN if nothing was recorded in it. */
static double value_at(const struct chart *chart, const char *key, int group, int column)
{
    double since = chart->since + column * chart->column_seconds, sum = 0, seconds = 0;
    size_t index;
    json_t *point;

    json_array_foreach (chart->points, index, point) {
        const json_t *rates = group == TOTAL
                                  ? point
                                  : json_array_get(json_object_get(point, "groups"), (size_t)group);
        double shared = fmin(json_get_number(point, "until"), since + chart->column_seconds) -
                        fmax(json_get_number(point, "since"), since);

        if (shared > 0 && json_is_number(json_object_get(rates, key))) {
            sum += shared * json_get_number(rates, key);
            seconds += shared;
        }
    }
    /* One sample in the first moment of a bucket must not pass for a peak. */
    return seconds > 0 ? sum / fmax(seconds, fmin(0.2, chart->column_seconds)) : NAN;
}

static double mean_of(const struct chart *chart, const char *key)
{
    struct chart whole = *chart;

    whole.column_seconds *= chart->columns;
    return value_at(&whole, key, TOTAL, 0);
}

struct levels {
    double at[MAX_COLUMNS];
    double peak;
    bool known;
    bool are_bytes;
};

static struct levels read_levels(const struct chart *chart, const char *key, int group)
{
    struct levels levels = {0};

    for (int column = 0; column < chart->columns; column++) {
        double value = levels.at[column] = value_at(chart, key, group, column);

        if (!isnan(value)) {
            levels.peak = fmax(levels.peak, value);
            levels.known = true;
        }
    }
    levels.are_bytes = text_ends_with(key, "_bytes");
    return levels;
}

static void put_scale(struct buffer *line, double value, bool is_bytes)
{
    const char *unit = "";

    for (const char *const *next = (const char *const[]){"k", "M", "G", "T", NULL};
         value >= 999.5 && *next; next++) {
        unit = *next;
        value /= is_bytes ? 1024 : 1000;
    }

    int width = SCALE_COLUMNS - (int)strlen(unit);
    buffer_printf(line, "%*.*f%s", width, MAX(width - 2 - (value >= 9.95) - (value >= 99.5), 0),
                  value, unit);
}

/* One of `rows`, counting from the bottom. Anything above nothing shows. The caller frees it. */
static char *draw_row(const struct chart *chart, const struct levels *levels, double top, int row,
                      int rows)
{
    struct buffer line = {0};

    if (row == rows - 1)
        put_scale(&line, top, levels->are_bytes);
    buffer_printf(&line, "%*s|", row == rows - 1 ? 0 : SCALE_COLUMNS, "");
    for (int column = 0; column < chart->columns; column++) {
        double value = levels->at[column];
        double height = value > 0 ? fmax(round(value / top * rows * EIGHTHS), 1) : 0;

        buffer_printf(&line, "%s",
                      isnan(value)
                          ? (row ? " " : "?")
                          : chart->blocks[(int)fmin(fmax(height - row * EIGHTHS, 0), EIGHTHS)]);
    }
    return buffer_take_string(&line);
}

static void put_group_name(struct grid *grid, const json_t *reply, size_t group)
{
    const char *name =
        json_string_value(json_array_get(json_object_get(reply, "groups"), group)) ?: "";
    bool is_uid = strcmp(json_get_string(reply, "by"), "user") == 0 && isdigit((uint8_t)*name);

    grid_put(grid, is_uid ? format_user((uid_t)strtoul(name, NULL, 10)).text : name);
}

/* Each has a scale of its own. Those that would not show in the total are left out. */
static void print_groups(const struct chart *chart, const json_t *reply, const char *key,
                         double total_top)
{
    struct grid grid = {0};

    grid_add_column(&grid, NULL, COLUMN_TEXT);
    grid_add_column(&grid, NULL, COLUMN_LONG_TEXT);
    for (int group = 0; group < (int)json_array_size(json_object_get(reply, "groups")); group++) {
        struct levels levels = read_levels(chart, key, group);

        if (levels.peak < fmax(total_top / 100, 0.005))
            continue;

        AUTO_FREE char *line = draw_row(chart, &levels, levels.peak, 0, 1);
        grid_put(&grid, line);
        put_group_name(&grid, reply, (size_t)group);
    }
    grid_finish(&grid);
}

static void print_measure(const struct chart *chart, const json_t *reply, const char *key,
                          const char *title)
{
    /* Noise must not fill a chart that has nothing else in it. */
    const double least_top = 0.1;
    const json_t *groups = json_object_get(reply, "groups");
    struct levels total = read_levels(chart, key, TOTAL);
    double top = fmax(total.peak, least_top);
    int rows = json_array_size(groups) ? 2 : CHART_ROWS;

    if (!total.known)
        return;
    if (total.are_bytes)
        printf("%s: mean %s, peak %s\n", title, format_size(mean_of(chart, key)).text,
               format_size(total.peak).text);
    else
        printf("%s: mean %.2f, peak %.2f\n", title, mean_of(chart, key), total.peak);
    for (int row = rows - 1; row >= 0; row--) {
        AUTO_FREE char *line = draw_row(chart, &total, top, row, rows);
        size_t length = strlen(line);

        while (line[length - 1] == ' ')
            length--;
        printf("%.*s\n", (int)length, line);
    }
    print_groups(chart, reply, key, top);
}

static void place_sign(const struct chart *chart, char *axis, double at, char sign)
{
    axis[(int)fmax(fmin((at - chart->since) / chart->column_seconds, chart->columns - 1), 0)] =
        sign;
}

static void print_axis(const struct chart *chart, const json_t *reply)
{
    struct figure start = format_moment(chart->since);
    struct figure end = format_moment(chart->since + chart->columns * chart->column_seconds);
    int room = chart->columns - (int)strlen(start.text) - 2;
    char axis[MAX_COLUMNS + 1] = "";
    size_t index;
    json_t *item;

    memset(axis, '-', (size_t)chart->columns);
    json_array_foreach (json_object_get(reply, "restarts"), index, item)
        place_sign(chart, axis, json_number_value(item), 'R');
    json_array_foreach (json_object_get(reply, "marks"), index, item)
        place_sign(chart, axis, json_get_number(item, "at"), 'M');
    printf("%*s+%s\n%*s %s  %*s\n", SCALE_COLUMNS, "", axis, SCALE_COLUMNS, "", start.text,
           room > 0 ? room : 0, end.text);
    printf("%*s %s per column; ? is a gap, R profd's start, M a mark\n", SCALE_COLUMNS, "",
           units_format_duration(llround(chart->column_seconds * 1000)).text);
}

static int most_columns(const json_t *reply)
{
    struct winsize screen;
    bool has_screen = ioctl(STDOUT_FILENO, TIOCGWINSZ, &screen) == 0 && screen.ws_col > 0;
    int room = (has_screen ? screen.ws_col : USUAL_SCREEN_COLUMNS) - SCALE_COLUMNS - 1 -
               (json_array_size(json_object_get(reply, "groups")) ? NAME_COLUMNS : 0);

    return MAX(MIN(room, MAX_COLUMNS), MIN_COLUMNS);
}

static void print_timeline(const json_t *reply, const json_t *params)
{
    static const char *const unicode[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const ascii[] = {" ", "_", ".", ",", "-", "=", "o", "O", "#"};
    const json_t *window = json_object_get(reply, "window");
    double step = fmax(json_get_number(reply, "step_seconds"), 0.001);
    double since = floor(json_get_number(window, "since") / step) * step;
    const json_t *points = json_object_get(reply, "points");
    /* A last step that has only just begun would be mostly noise, but is better than nothing. */
    double ignored = json_array_size(points) > 1 ? fmin(step / 2, 1) : 0;
    double steps = fmax(ceil((json_get_number(window, "until") - ignored - since) / step), 1);
    double steps_a_column = ceil(steps / most_columns(reply));
    struct chart chart = {.points = points,
                          .since = since,
                          .column_seconds = step * steps_a_column,
                          .columns = (int)ceil(steps / steps_a_column),
                          .blocks = has_unicode() ? unicode : ascii};

    print_measure(&chart, reply, "cores",
                  format_is_memory(reply)            ? "Bytes first touched per second"
                  : json_object_get(reply, "events") ? "Events per second"
                                                     : "CPU, in cores");
    print_measure(&chart, reply, "waiting", "Threads waiting (not idle)");
    print_measure(&chart, reply, "runqueue", "Threads in the run queue");
    print_measure(&chart, reply, "rss_bytes", "Resident memory");
    print_axis(&chart, reply);
    view_print_moments(reply);
}

const struct view view_timeline = {.print = print_timeline, .list = "points", .usual_rows = 5};
