/* Durations and sizes. */
#include "protocol/units.h"
#include "protocol/when.h"
#include "unit.h"

struct quantity {
    const char *text;
    int64_t value;
};

static void durations_are_read(void **state)
{
    static const struct quantity cases[] = {
        {"250ms", 250},
        {"5s", 5000},
        {"0.1s", 100},
        {"90 min", 5400000},
        {"1h30m", 5400000},
        {" 1 Hour 30 MINUTES ", 5400000},
        {"1.5h", 5400000},
        {"30d", 2592000000},
        {"1w", 604800000},
        {"6mo", 180 * MS_PER_DAY},
        {"6 months", 180 * MS_PER_DAY},
        {"1y", 365 * MS_PER_DAY},
        {"1 Year 1 MO", 395 * MS_PER_DAY},
        {"1H30M", 5400000},
        {"6Min", 360000},
    };
    static const char *const bad[] = {
        "", "5", "s", "-5s", "1h30", "1,5h", "0x10s", "5mx", "99999999999999999999d"};
    int64_t value = 0;

    each_case (c, cases) {
        assert_ok(units_parse_duration(c->text, &value));
        assert_int_equal(value, c->value);
    }
    each_case (text, bad)
        assert_error(units_parse_duration(*text, &value), ERROR_INVALID, *text);
}

static void what_could_be_minutes_or_months_is_refused(void **state)
{
    static const char *const either[] = {"6M", " 6 M ", "1y6M", "1y6m", "6M2d"};
    static const char *const clear[] = {"6min", "6mo", "90m", "1h6m", "6m30s", "6ms"};
    int64_t value = 0;

    each_case (text, either) {
        assert_error(units_parse_duration(*text, &value), ERROR_INVALID, "write 6min or 6mo");
        assert_error(when_parse(*text, MS_PER_DAY, &value), ERROR_INVALID, "write 6min or 6mo");
    }
    assert_error(when_parse("6M ago", MS_PER_DAY, &value), ERROR_INVALID, "minutes or months");
    assert_error(units_check_retention("6m"), ERROR_INVALID, "write 6min or 6mo");
    each_case (text, clear)
        assert_ok(units_check_retention(*text));
}

static void sizes_are_read(void **state)
{
    static const struct quantity cases[] = {
        {"4096", 4096},     {"8k", 8192},         {"512 MiB", 536870912}, {"512mb", 536870912},
        {"1G", 1073741824}, {"1.5G", 1610612736}, {"2T", 2199023255552},
    };
    static const char *const bad[] = {"", "G", "-1G", "1G1M", "1,5G", "1e9", "10%", "9999999999T"};
    int64_t value = 0;

    each_case (c, cases) {
        assert_ok(units_parse_size(c->text, &value));
        assert_int_equal(value, c->value);
    }
    each_case (text, bad)
        assert_error(units_parse_size(*text, &value), ERROR_INVALID, *text);
}

/* Two units, or one decimal, are never off by more than a twentieth. */
static void what_is_written_reads_back_nearly(void **state)
{
    uint64_t seed = 10;
    for (int i = 0; i < 2000; i++) {
        int64_t value = (int64_t)(random_next(&seed) >> (24 + i % 40)), back = 0;
        assert_ok(units_parse_duration(units_format_duration(value).text, &back));
        assert_that(llabs(back - value) <= value / 20, "%" PRId64 " ms", value);
        assert_ok(units_parse_size(units_format_size(value).text, &back));
        assert_that(llabs(back - value) <= value / 20, "%" PRId64 " bytes", value);
    }
}

static void counts_have_commas(void **state)
{
    assert_string_equal(units_format_count(999.4).text, "999");
    assert_string_equal(units_format_count(999.6).text, "1,000");
    assert_string_equal(units_format_count(100200300).text, "100,200,300");
    assert_string_equal(units_format_count(1e300).text, "1e+300");
}

GROUP(units, TEST(counts_have_commas), TEST(durations_are_read), TEST(sizes_are_read),
      TEST(what_could_be_minutes_or_months_is_refused), TEST(what_is_written_reads_back_nearly))
