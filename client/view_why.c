#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "format.h"
#include "protocol/reply.h"
#include "view.h"

enum {
    INDENT = 2
};

static void print_indented(struct buffer *raw)
{
    AUTO_FREE char *text = text_escape(buffer_string(raw), TEXT_TERMINAL);

    if (raw->count) {
        printf("%*s", INDENT, "");
        format_print_wrapped(text, INDENT);
    }
    raw->count = 0;
}

static void put_host_figure(struct buffer *line, const char *name, const json_t *figure)
{
    double before = json_get_number(figure, "base"), after = json_get_number(figure, "value");

    buffer_printf(line, "%s%s ", line->count ? ", " : "host, changed: ", name);
    if (text_ends_with(name, "_pressure"))
        buffer_printf(line, "%.0f%% -> %.0f%%", 100 * before, 100 * after);
    else
        buffer_printf(line, "%.2f -> %.2f %s", before, after,
                      strcmp(name, "runqueue") == 0 ? "threads" : "cores");
}

static void print_host_figures(const json_t *causes)
{
    AUTO_BUFFER struct buffer same = {0};
    AUTO_BUFFER struct buffer changed = {0};
    size_t index;
    json_t *cause;

    json_array_foreach (causes, index, cause) {
        const char *name = json_get_string(cause, "cause");

        if (json_get_bool(cause, "changed"))
            put_host_figure(&changed, name, cause);
        else
            buffer_printf(&same, "%s%s", same.count ? ", " : "host, unchanged: ", name);
    }
    print_indented(&changed);
    print_indented(&same);
}

static void print_change(const json_t *change)
{
    AUTO_FREE char *comm = format_name(change, "comm");
    AUTO_BUFFER struct buffer text = {0};

    printf("\n%s  %s",
           format_span(json_get_number(change, "since"), json_get_number(change, "until")).text,
           comm);
    if (json_object_get(change, "pid"))
        printf("[%.0f]", json_get_number(change, "pid"));
    printf("\n");

    buffer_printf(&text, "%s", json_get_string(change, "summary"));
    print_indented(&text);
    print_host_figures(json_object_get(change, "outside"));

    AUTO_FREE char *next = format_name(change, "next");
    printf("%*snext: %s\n", INDENT, "", next);
}

static bool could_compare(const json_t *reply)
{
    return !reply_has_warning(reply, "no_base") && !reply_has_warning(reply, "no_samples") &&
           json_get_number(json_object_get(reply, "quality"), "recorded_seconds") > 0;
}

static void print_incident(const json_t *incident)
{
    struct figure when =
        format_span(json_get_number(incident, "since"), json_get_number(incident, "until"));
    AUTO_FREE char *next = format_name(incident, "next");
    AUTO_BUFFER struct buffer text = {0};
    size_t index;
    json_t *item;

    printf("\n");
    buffer_printf(&text, "%s  %s", when.text, json_get_string(incident, "summary"));

    AUTO_FREE char *headline = text_escape(buffer_string(&text), TEXT_TERMINAL);
    format_print_wrapped(headline, INDENT);
    text.count = 0;
    json_array_foreach (json_object_get(incident, "details"), index, item) {
        buffer_printf(&text, "%s", json_string_value(item) ?: "");
        print_indented(&text);
    }
    json_array_foreach (json_object_get(incident, "victims"), index, item) {
        AUTO_FREE char *victim = format_command(item);

        buffer_printf(&text, "%s%s (%s)", index ? ", " : "also slowed: ", victim,
                      json_get_string(item, "summary"));
    }
    print_indented(&text);
    printf("%*snext: %s\n", INDENT, "", next);
}

static void print_list(const json_t *reply, const char *key, const char *total_key,
                       void (*print)(const json_t *))
{
    const json_t *list = json_object_get(reply, key);
    double more = json_get_number(reply, total_key) - (double)json_array_size(list);
    size_t index;
    json_t *item;

    json_array_foreach (list, index, item)
        print(item);
    if (more > 0)
        printf("\nand %s more %s; --limit shows them\n", format_count(more).text, key);
}

static void print_why(const json_t *reply, const json_t *params)
{
    bool has_incidents = json_array_size(json_object_get(reply, "incidents")),
         has_changes = json_array_size(json_object_get(reply, "changes"));

    print_list(reply, "incidents", "total_incidents", print_incident);
    if (has_changes && (!has_incidents || json_get_bool(params, "changes"))) {
        puts(has_incidents ? "\nAll that changed:"
                           : "\nNo incident was found. This is what changed:");
        print_list(reply, "changes", "total_rows", print_change);
    } else if (!has_incidents && could_compare(reply)) {
        puts(reply_has_warning(reply, "nothing_before")
                 ? "\nnothing significant changed within the window"
                 : "\nnothing significant changed, in the window or since the time before it");
        print_host_figures(json_object_get(reply, "outside"));
    }
    view_print_moments(reply);
}

const struct view view_why = {.print = print_why, .usual_rows = 5};
