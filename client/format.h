/* Figures and names as a terminal shows them. */
#pragma once

#include <stdbool.h>

#include "base/json.h"

struct figure {
    char text[80];
};

/* With commas between the thousands. */
struct figure format_count(double count);

/* "1 sample", "2,337 samples" */
struct figure format_counted(double count, const char *one, const char *many);
struct figure format_percent(double part, double whole);
struct figure format_cores(double seconds, const json_t *reply);

/* What seconds a second are: "cores" of CPU time, or "threads" of wall time. */
const char *format_rate_unit(const json_t *reply, bool as_title);

struct figure format_seconds(double seconds);

/* In the local zone, with dates unless it all lies in today. */
struct figure format_span(double since, double until);

/* A string member, with whatever could disturb a terminal escaped. The caller frees it. */
char *format_name(const json_t *object, const char *key);
