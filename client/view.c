#include "view.h"

#include <stdio.h>
#include <string.h>

#include "format.h"
#include "protocol/kinds.h"

enum {
    MAX_GAPS_SHOWN = 5
};

const struct view *view_of(const struct method *method)
{
    static const struct view *const views[METHOD_COUNT] = {
        [METHOD_STATUS] = &view_status,   [METHOD_PS] = &view_ps,
        [METHOD_TOP] = &view_top,         [METHOD_STACKS] = &view_stacks,
        [METHOD_WAITS] = &view_waits,     [METHOD_BLAME] = &view_blame,
        [METHOD_SYMBOLS] = &view_symbols, [METHOD_TIMELINE] = &view_timeline,
        [METHOD_DIFF] = &view_diff,       [METHOD_WHY] = &view_why,
        [METHOD_EXPORT] = &view_export,   [METHOD_PIN] = &view_pin,
        [METHOD_MARK] = &view_mark,       [METHOD_ANNOTATE] = &view_annotate,
        [METHOD_CALLERS] = &view_callers, [METHOD_ORIGINS] = &view_origins,
        [METHOD_VERIFY] = &view_verify,   [METHOD_BURST] = &view_burst,
        [METHOD_TREE] = &view_tree,       [METHOD_MEMORY] = &view_memory,
        [METHOD_EVENTS] = &view_events,   [METHOD_UI] = &view_ui,
        [METHOD_WHO] = &view_who,
    };
    return views[method->id];
}

static void print_subject(const json_t *reply)
{
    const json_t *subject = json_object_get(reply, "subject"),
                 *window = json_object_get(reply, "window");
    AUTO_FREE char *comm = format_name(subject, "comm");

    if (json_object_get(subject, "pid"))
        printf("%s[%.0f]", comm, json_get_number(subject, "pid"));
    else
        printf("%s",
               format_counted(json_get_number(subject, "processes"), "process", "processes").text);
    if (json_object_get(subject, "hosts"))
        printf(" in %s", format_counted(json_get_number(subject, "hosts"), "host", "hosts").text);
    printf("  %s",
           format_span(json_get_number(window, "since"), json_get_number(window, "until")).text);
}

void view_print_headline(const json_t *reply)
{
    const json_t *quality = json_object_get(reply, "quality");
    double seconds = json_get_number(reply, "seconds");

    print_subject(reply);
    if (format_is_memory(reply)) {
        printf("  %s first touched", format_size(json_get_number(reply, "events")).text);
    } else if (json_object_get(reply, "events")) {
        AUTO_FREE char *kind = format_name(reply, "kind");

        printf("  %s %s", format_count(json_get_number(reply, "events")).text, kind);
    } else if (seconds > 0 && kind_is_scanned(kind_named(json_get_string(reply, "kind")))) {
        printf("  %s threads", format_cores(seconds, reply).text);
    } else if (seconds > 0) {
        double user_percent = 100 * json_get_number(quality, "user_seconds") / seconds;

        printf("  %s cores (user %.0f%%, kernel %.0f%%)", format_cores(seconds, reply).text,
               user_percent, 100 * json_get_number(quality, "kernel_seconds") / seconds);
    }
    printf("  %s  %s lost",
           format_counted(json_get_number(reply, "samples"), "sample", "samples").text,
           format_count(json_get_number(quality, "lost")).text);
    if (json_get_number(quality, "shown") < 1)
        printf("  %s%s shown", format_percent(json_get_number(quality, "shown"), 1).text,
               json_object_get(reply, "events") ? "" : " of the time");
    printf("\n");
}

void view_print_moments(const json_t *reply)
{
    const json_t *restarts = json_object_get(reply, "restarts"),
                 *marks = json_object_get(reply, "marks");
    size_t index;
    json_t *item;

    if (json_array_size(restarts) || json_array_size(marks))
        printf("\n");
    json_array_foreach (restarts, index, item)
        printf("%s  profd restarted\n", format_moment(json_number_value(item)).text);
    json_array_foreach (marks, index, item) {
        AUTO_FREE char *text = format_name(item, "text");

        printf("%s  mark: %s\n", format_moment(json_get_number(item, "at")).text, text);
    }
}

static const char *explain_gap(const char *cause)
{
    if (strcmp(cause, "not_running") == 0)
        return "profd was not running, or was reloading";
    if (strcmp(cause, "not_scanned") == 0)
        return "profd was held up, and saw no waits";
    if (strcmp(cause, "damaged") == 0)
        return "the history is damaged";
    return strcmp(cause, "interrupted") == 0
               ? "the machine was suspended, its clock jumped, or its disk failed"
               : "nothing was recorded";
}

static void note_gaps(const json_t *gaps, struct buffer *notes)
{
    for (size_t i = 0; i < json_array_size(gaps) && i < MAX_GAPS_SHOWN; i++) {
        const json_t *gap = json_array_get(gaps, i);
        double since = json_get_number(gap, "since"), until = json_get_number(gap, "until");

        buffer_printf(notes, "gap: %s (%s): %s\n", format_span(since, until).text,
                      format_duration(until - since).text,
                      explain_gap(json_get_string(gap, "cause")));
    }
    if (json_array_size(gaps) > MAX_GAPS_SHOWN)
        buffer_printf(notes, "gap: and %zu more, which --json lists\n",
                      json_array_size(gaps) - MAX_GAPS_SHOWN);
}

static bool is_shown_as_check(const json_t *reply, const json_t *warning)
{
    size_t index;
    json_t *check;

    json_array_foreach (json_object_get(reply, "checks"), index, check) {
        if (json_equal(json_object_get(check, "warning"), json_object_get(warning, "code")))
            return true;
    }
    return false;
}

void view_print_notes(const struct view *view, const json_t *reply)
{
    size_t shown = json_array_size(json_object_get(reply, view->list)), index;
    double total = json_get_number(reply, "total_rows");
    AUTO_BUFFER struct buffer notes = {0};
    json_t *warning;

    if (view->list && total > (double)shown &&
        !(view->is_negligible && shown > 1 &&
          view->is_negligible(json_array_get(json_object_get(reply, view->list), shown - 1))))
        buffer_printf(&notes, "%zu of %s rows; --limit shows more\n", shown,
                      format_count(total).text);
    note_gaps(json_object_get(json_object_get(reply, "quality"), "gaps"), &notes);
    json_array_foreach (json_object_get(reply, "warnings"), index, warning) {
        AUTO_FREE char *message = format_name(warning, "message");

        if (!is_shown_as_check(reply, warning))
            buffer_printf(&notes, "warning: %s\n", message);
    }
    fflush(stdout);
    if (notes.count)
        fprintf(stderr, "\n%s", buffer_string(&notes));
}

void view_print(const struct method *method, const json_t *reply, const json_t *params)
{
    const struct view *view = view_of(method);

    if (method->selects != SELECTS_SAMPLES) {
        view->print(reply, params);
        return;
    }
    if (view->lacks_samples) {
        print_subject(reply);
        printf("\n");
    } else {
        view_print_headline(reply);
    }
    if (!view->list || view->frames_itself) {
        view->print(reply, params);
    } else if (json_array_size(json_object_get(reply, view->list))) {
        printf("\n");
        view->print(reply, params);
    }
    view_print_notes(view, reply);
}
