#include "format.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

#include "base/text.h"

__attribute__((format(printf, 1, 2))) static struct figure figure_of(const char *format, ...)
{
    struct figure figure;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(figure.text, sizeof figure.text, format, arguments);
    va_end(arguments);
    return figure;
}

struct figure format_count(double count)
{
    if (count < 1000 || count > 1e18)
        return figure_of("%.0f", count);

    uint64_t whole = (uint64_t)count, thousands = whole / 1000;
    return figure_of("%s,%03u", format_count((double)thousands).text, (unsigned)(whole % 1000));
}

struct figure format_counted(double count, const char *one, const char *many)
{
    return figure_of("%s %s", format_count(count).text, count == 1 ? one : many);
}

struct figure format_percent(double part, double whole)
{
    return figure_of("%.1f%%", whole > 0 ? 100 * part / whole : 0);
}

/* Over the time that was recorded: a gap is not idleness. */
struct figure format_cores(double seconds, const json_t *reply)
{
    double recorded = json_get_number(json_object_get(reply, "quality"), "recorded_seconds");
    double cores = recorded > 0 ? seconds / recorded : 0;

    return cores > 0 && cores < 0.005 ? figure_of("<0.01") : figure_of("%.2f", cores);
}

const char *format_rate_unit(const json_t *reply, bool as_title)
{
    if (strcmp(json_get_string(reply, "kind"), "wall") == 0)
        return as_title ? "THREADS" : "threads";
    return as_title ? "CORES" : "cores";
}

struct figure format_seconds(double seconds)
{
    return figure_of("%.*f", seconds < 0.995 ? 3 : 2, seconds);
}

static struct figure format_time(double seconds, const char *layout)
{
    struct figure figure = {""};
    struct tm fields;

    if (localtime_r(&(time_t){(time_t)seconds}, &fields))
        strftime(figure.text, sizeof figure.text, layout, &fields);
    return figure;
}

struct figure format_span(double since, double until)
{
    struct figure day = format_time(since, "%F"), zone = format_time(since, "%Z");

    if (strcmp(day.text, format_time(until, "%F").text) != 0 ||
        strcmp(zone.text, format_time(until, "%Z").text) != 0)
        return figure_of("%s to %s", format_time(since, "%F %T %Z").text,
                         format_time(until, "%F %T %Z").text);

    bool today = strcmp(day.text, format_time((double)time(NULL), "%F").text) == 0;
    return figure_of("%s-%s", format_time(since, today ? "%T" : "%F %T").text,
                     format_time(until, "%T %Z").text);
}

char *format_name(const json_t *object, const char *key)
{
    return text_escape(json_get_string(object, key), TEXT_TERMINAL);
}
