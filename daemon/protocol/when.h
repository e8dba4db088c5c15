/* Moments as people write them: "5m", "90 min ago", "yesterday 14:00", RFC 3339, "@1798171200".
 * Clock times with no zone are in this process's own. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* The end of the year 9999. */
#define WHEN_MAX_MS INT64_C(253402300799000)

MUST_CHECK struct error *when_parse(const char *text, int64_t now_ms, int64_t *time_ms);
