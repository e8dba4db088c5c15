/* The input is a time, a duration or a size, in a zone that has summer time. */
#include <stdlib.h>

#include "fuzz.h"
#include "protocol/units.h"
#include "protocol/when.h"

#define NOW_MS INT64_C(1798171200000)

static void prepare(void)
{
    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", true);
}

static bool run(struct cursor input)
{
    AUTO_FREE char *text = fuzz_string(input);
    int64_t time_ms, duration_ms = -1, size_bytes = -1, again;

    if (!error_dismiss(units_parse_duration(text, &duration_ms))) {
        assert(duration_ms >= 0);
        assert(
            !error_dismiss(units_parse_duration(units_format_duration(duration_ms).text, &again)));
    }
    if (!error_dismiss(units_parse_size(text, &size_bytes))) {
        assert(size_bytes >= 0);
        fuzz_read_string(units_format_size(size_bytes).text);
    }
    return !error_dismiss(when_parse(text, NOW_MS, &time_ms)) || size_bytes >= 0;
}

static void sow(void)
{
    static const char *const seeds[] = {
        "now",
        "1h30m",
        "90 min ago",
        "-1.5d",
        "yesterday at 2:30pm",
        "today 14:00 UTC",
        "2026-12-24T14:00:60.25+01:00",
        "2026/10/25 02:30 CEST",
        "@1798171200.5",
        "1.5 GiB",
    };

    for (size_t i = 0; i < COUNT_OF(seeds); i++)
        fuzz_sow_text("%s", seeds[i]);
}

FUZZ_TARGET(when, run, sow, prepare)
