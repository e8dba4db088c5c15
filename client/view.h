/* The views. Each is one file that lays out one method's reply. */
#pragma once

#include "base/json.h"
#include "protocol/methods.h"

struct view {
    void (*print)(const json_t *reply, const json_t *params);
    const char *list; /* the key of its rows, or NULL */
    int usual_rows;
    bool frames_itself; /* so it is asked to print even without rows, as one without a list is */

    bool lacks_samples; /* its rows are not made of them, so its headline leaves them out */

    /* Whether a row, and all that follow it, are too small to print. May be NULL. */
    bool (*is_negligible)(const json_t *row);

    /* Adds to the reply what only the client can find out, for JSON too. May be NULL. */
    void (*complete)(json_t *reply, const json_t *params);
};

extern const struct view view_status, view_ps, view_who, view_top, view_stacks, view_annotate,
    view_timeline, view_diff, view_why, view_export, view_pin, view_mark, view_callers,
    view_origins, view_waits, view_blame, view_verify, view_symbols, view_burst, view_tree, view_ui,
    view_memory, view_events;

const struct view *view_of(const struct method *method);

/* For a query, puts the headline before the view, and the gaps and warnings after it. */
void view_print(const struct method *method, const json_t *reply, const json_t *params);

void view_print_headline(const json_t *reply);

/* The gaps and the warnings, on stderr. */
void view_print_notes(const struct view *view, const json_t *reply);

/* One frame to a line, leaf first. */
void view_print_frames(const json_t *frames);

/* Lists a reply's restarts and marks. */
void view_print_moments(const json_t *reply);
