/* Decodes the records of a perf ring whose events carry the time and nothing else as their id. */
#pragma once

#include <stdbool.h>

#include "base/cursor.h"
#include "capture/event.h"

/* Steps over one record. Returns whether it is an event of interest; if not, only the event's time
 * is set. Strings point into the record. */
bool perf_record_take(struct cursor *records, struct event *event);
