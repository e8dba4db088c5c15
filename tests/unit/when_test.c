/* The time grammar. Zones are given as POSIX rules, so no zone database is needed. */
#include <time.h>

#include "protocol/when.h"
#include "unit.h"

#define BERLIN "CET-1CEST,M3.5.0,M10.5.0/3"
#define LONDON "GMT0BST,M3.5.0/1,M10.5.0"
#define SYDNEY "AEST-10AEDT,M10.1.0,M4.1.0/3"

/* Moments are written in UTC, for the C library to read. */
#define NOW "2026-12-25 04:00:00"

struct reading {
    const char *text, *utc;
};

static int64_t ms_of(const char *utc)
{
    struct tm fields = {0};
    const char *fraction = strptime(utc, "%Y-%m-%d %H:%M:%S", &fields);
    assert_that(fraction, "%s", utc);
    return timegm(&fields) * MS_PER_S + (*fraction ? strtol(fraction + 1, NULL, 10) : 0);
}

static struct error *parse(const char *zone, const char *now, const char *text, int64_t *time_ms)
{
    setenv("TZ", zone, true);
    return when_parse(text, ms_of(now), time_ms);
}

static void assert_reads(const char *zone, const char *now, const char *text, const char *utc)
{
    int64_t time_ms = 0;
    assert_ok(parse(zone, now, text, &time_ms));
    assert_that(time_ms == ms_of(utc), "'%s' is off by %" PRId64 " ms", text, time_ms - ms_of(utc));
}

static void every_form_is_read(void **state)
{
    static const struct reading cases[] = {
        {"5m", "2026-12-25 03:55:00"},
        {"-5m", "2026-12-25 03:55:00"},
        {"now-5m", "2026-12-25 03:55:00"},
        {"1h30m ago", "2026-12-25 02:30:00"},
        {"90 min ago", "2026-12-25 02:30:00"},
        {" 2 Days AGO\n", "2026-12-23 04:00:00"},
        {"now", NOW},
        {"today", "2026-12-24 23:00:00"},
        {"yesterday", "2026-12-23 23:00:00"},
        {"yesterday 14:00", "2026-12-24 13:00:00"},
        {"Yesterday at 2pm", "2026-12-24 13:00:00"},
        {"14:00:05", "2026-12-25 13:00:05"},
        {"12:30 am", "2026-12-24 23:30:00"},
        {"12:30 pm", "2026-12-25 11:30:00"},
        {"2026-12-24", "2026-12-23 23:00:00"},
        {"2026-12-24 14:00", "2026-12-24 13:00:00"},
        {"2026-07-01 14:00", "2026-07-01 12:00:00"},
        {"2024-02-29 14:00", "2024-02-29 13:00:00"},
        {"2026-12-24T14:00:00Z", "2026-12-24 14:00:00"},
        {"2026-12-24t14:00:00z", "2026-12-24 14:00:00"},
        {"2026-12-24T14:00:00.123456789Z", "2026-12-24 14:00:00.123"},
        {"2026-12-24T14:00:00+05:30", "2026-12-24 08:30:00"},
        {"2026-12-24 14:00:00 -0330", "2026-12-24 17:30:00"},
        {"2016-12-31T23:59:60Z", "2016-12-31 23:59:59"},
        {"19:00 -08:00", "2026-12-25 03:00:00"},
        {"@1798171200", NOW},
        {"@1798171200.5", NOW ".500"},
        {"1798171200", NOW},
    };
    each_case (c, cases)
        assert_reads(BERLIN, NOW, c->text, c->utc);
}

static void days_are_the_local_calendars(void **state)
{
    assert_reads("PST8", NOW, "today", "2026-12-24 08:00:00");
    assert_reads(SYDNEY, NOW, "today", "2026-12-24 13:00:00");
    assert_reads("UTC0", "2027-01-01 00:30:00", "yesterday", "2026-12-31 00:00:00");
    /* The day before had only 23 hours. */
    assert_reads(BERLIN, "2026-03-29 22:30:00", "yesterday", "2026-03-28 23:00:00");
}

static void a_clock_change_is_never_guessed_at(void **state)
{
    int64_t time_ms;
    assert_error(parse(BERLIN, NOW, "2026-03-29 02:30", &time_ms), ERROR_INVALID, "never");
    assert_error(parse(BERLIN, NOW, "2026-10-25 02:30", &time_ms), ERROR_INVALID, "twice");
    assert_error(parse(SYDNEY, NOW, "2026-04-05 02:30", &time_ms), ERROR_INVALID, "twice");
    assert_reads(BERLIN, NOW, "2026-03-29 01:59", "2026-03-29 00:59:00");
    assert_reads(BERLIN, NOW, "2026-03-29 03:00", "2026-03-29 01:00:00");
    assert_reads(BERLIN, NOW, "2026-10-25 02:30 CEST", "2026-10-25 00:30:00");
    assert_reads(BERLIN, NOW, "2026-10-25 02:30 CET", "2026-10-25 01:30:00");
    assert_reads(BERLIN, NOW, "2026-10-25 02:30+01:00", "2026-10-25 01:30:00");
}

static void an_offset_holds_all_year_even_if_it_is_a_local_name(void **state)
{
    assert_reads(LONDON, NOW, "2026-07-01 14:00 GMT", "2026-07-01 14:00:00");
    assert_reads("<-04>4<-03>,M9.1.6/24,M4.1.6/24", NOW, "2026-07-01 14:00-03",
                 "2026-07-01 17:00:00");
}

static void nonsense_is_refused_and_quoted(void **state)
{
    static const char *const cases[] = {
        "",
        " ",
        "5",
        "ago",
        "-",
        "@",
        "@-1",
        "@99999999999999999999",
        "5x",
        "5 moons ago",
        "nowish",
        "24:00",
        "14:60",
        "14:0",
        "13pm",
        "01/02/2026",
        "2026-02-29",
        "2026-13-01",
        "2026-12-00",
        "2026-12-24T",
        "14:00+25:00",
        "14:00 XYZ",
        "today tomorrow",
        "1e3s",
        "\xff",
    };
    int64_t time_ms;
    each_case (text, cases) {
        AUTO_FREE char *quoted = memory_format("'%s'", *text);
        assert_error(parse(BERLIN, NOW, *text, &time_ms), ERROR_INVALID, quoted);
    }
}

GROUP(when, TEST(every_form_is_read), TEST(days_are_the_local_calendars),
      TEST(a_clock_change_is_never_guessed_at),
      TEST(an_offset_holds_all_year_even_if_it_is_a_local_name),
      TEST(nonsense_is_refused_and_quoted))
