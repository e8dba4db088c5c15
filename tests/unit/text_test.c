/* Untrusted bytes become text. */
#include "base/json.h"
#include "base/text.h"
#include "unit.h"

static void only_what_may_not_pass_is_escaped(void **state)
{
    static const struct {
        const char *raw, *utf8, *terminal;
    } cases[] = {
        {"a) \"R\" <b>;", "a) \"R\" <b>;", "a) \"R\" <b>;"},
        {"caf\u00e9 \U0001f600", "caf\u00e9 \U0001f600", "caf\u00e9 \U0001f600"},
        {"caf\xc3", "caf\\xc3", "caf\\xc3"},
        {"\xc0\xaf", "\\xc0\\xaf", "\\xc0\\xaf"},
        {"\xed\xa0\x80", "\\xed\\xa0\\x80", "\\xed\\xa0\\x80"},
        {"\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80", "\\xf4\\x90\\x80\\x80"},
        {"\x1b[2J\n\x7f", "\x1b[2J\n\x7f", "\\x1b[2J\\x0a\\x7f"},
        {"\xc2\x9b", "\xc2\x9b", "\\xc2\\x9b"},
        {"\xe2\x80\xa8", "\xe2\x80\xa8", "\\xe2\\x80\\xa8"},
    };
    each_case (c, cases) {
        AUTO_FREE char *utf8 = text_escape(c->raw, TEXT_UTF8);
        AUTO_FREE char *terminal = text_escape(c->raw, TEXT_TERMINAL);
        assert_string_equal(utf8, c->utf8);
        assert_string_equal(terminal, c->terminal);
    }
}

/* jansson refuses strings that are not UTF-8. */
static void validity_agrees_with_jansson(void **state)
{
    static const char edges[] =
        "a\n\x7f\x80\x8f\x90\x9f\xa0\xbf\xc0\xc1\xc2\xdf\xe0\xed\xef\xf0\xf4\xf5\xff";
    uint64_t seed = 11;

    for (size_t round = 0; round < 50000; round++) {
        char raw[6] = "";
        for (size_t i = 0; i <= round % 5; i++)
            raw[i] = edges[random_below(&seed, sizeof edges - 1)];
        AUTO_FREE char *escaped = text_escape(raw, TEXT_UTF8);
        AUTO_JSON json_t *before = json_string(raw), *after = json_string(escaped);
        assert_int_equal(text_is_utf8(raw), before != NULL);
        assert_int_equal(strcmp(raw, escaped) == 0, before != NULL);
        assert_non_null(after);
    }
}

static void a_json_line_is_printable_and_reads_back(void **state)
{
    AUTO_JSON json_t *value = json_pack("[s]", "\x1b\n\x7f\"\xc2\x9b\U0001f600");
    AUTO_BUFFER struct buffer line = {0};

    json_write_line(value, &line);
    for (size_t i = 0; i < line.count - 1; i++)
        assert_in_range(line.at[i], ' ', 0x7f);
    AUTO_JSON json_t *back = json_loads(buffer_string(&line), 0, NULL);
    assert_true(json_equal(value, back));
}

static void numbers_are_whole_strings_within_their_limit(void **state)
{
    static const char *const bad[] = {"", " 1", "1 ", "+1", "-1", "0x1", "18446744073709551616"};
    uint64_t number = 0;

    each_case (text, bad)
        assert_that(!text_to_number(*text, UINT64_MAX, &number), "%s", *text);
    assert_false(text_to_number("256", 255, &number));
    assert_true(text_to_number("18446744073709551615", UINT64_MAX, &number));
    assert_int_equal(number, UINT64_MAX);
}

GROUP(text, TEST(only_what_may_not_pass_is_escaped), TEST(validity_agrees_with_jansson),
      TEST(a_json_line_is_printable_and_reads_back),
      TEST(numbers_are_whole_strings_within_their_limit))
