/* A request's parameters, from what a client may send to their one form. */
#include "base/json.h"
#include "protocol/params.h"
#include "protocol/selector.h"
#include "unit.h"

#define NOW_MS INT64_C(1798171200000)

/* The tables write JSON with single quotes. */
static json_t *load(const char *text)
{
    AUTO_FREE char *copy = memory_copy_string(text);
    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';
    json_t *value = json_loads(copy, JSON_DECODE_ANY, NULL);
    assert_non_null(value);
    return value;
}

static struct error *normalize(const char *text, json_t **normal)
{
    AUTO_JSON json_t *given = load(text);
    return params_normalize(method_named("top"), given, NOW_MS, "--", normal);
}

/* Twice over, because the daemon checks again what profctl has checked. */
static void good_parameters_take_one_form(void **state)
{
    static const char *const cases[][2] = {
        {"null", "{}"},
        {"{'pid': null}", "{}"},
        {"{'since': '5m', 'until': 1798171200}", "{'since': 1798170900.0, 'until': 1798171200.0}"},
        {"{'pid': 7, 'children': true}", "{'pid': [7], 'children': true}"},
        {"{'pid': ['1 2,3\\n', 4]}", "{'pid': [1, 2, 3, 4]}"},
        {"{'user': ['root', '1000', 4294967294]}", "{'user': [0, 1000, 4294967294]}"},
        {"{'comm': 'a, b'}", "{'comm': ['a, b']}"},
        {"{'mode': 'KERNEL', 'limit': '10'}", "{'mode': 'kernel', 'limit': 10}"},
    };
    each_case (c, cases) {
        AUTO_JSON json_t *wanted = load((*c)[1]);
        for (size_t form = 0; form < 2; form++) {
            AUTO_JSON json_t *normal = NULL;
            assert_ok(normalize((*c)[form], &normal));
            assert_that(json_equal(normal, wanted), "%s", (*c)[form]);
        }
    }
}

static void bad_parameters_are_named(void **state)
{
    static const char *const cases[][2] = {
        {"[]", "object"},
        {"{'colour': 1}", "colour"},
        {"{'pid': -1}", "--pid"},
        {"{'pid': 1.5}", "--pid"},
        {"{'pid': 4294967297}", "--pid"},
        {"{'pid': ''}", "--pid"},
        {"{'pid': []}", "--pid"},
        {"{'pid': [[1]]}", "--pid"},
        {"{'comm': ''}", "--comm"},
        {"{'comm': 5}", "--comm"},
        {"{'through': ['a']}", "--through"},
        {"{'limit': 0}", "--limit"},
        {"{'mode': 'user|kernel'}", "--mode"},
        {"{'mode': 1}", "--mode"},
        {"{'user': 'no such user'}", "--user"},
        {"{'children': true}", "--pid"},
        {"{'pid': 1, 'children': 'yes'}", "--children"},
        {"{'since': 1e300}", "--since"},
        {"{'since': true}", "--since"},
        {"{'since': 1798181200}", "future"},
        {"{'since': '1m', 'until': '2m'}", "earlier"},
        {"{'since': 'now', 'until': 'now'}", "earlier"},
    };
    each_case (c, cases) {
        json_t *normal = NULL;
        assert_error(normalize((*c)[0], &normal), ERROR_INVALID, (*c)[1]);
        assert_null(normal);
    }
}

static void a_bursts_length_is_text_or_seconds_above_zero(void **state)
{
    static const struct {
        const char *given;
        double seconds; /* 0 if it is refused */
    } cases[] = {{"{'for': '1m30s'}", 90}, {"{'for': 0.25}", 0.25}, {"{'for': 0}"},
                 {"{'for': -1}"},          {"{'for': 1e300}"},      {"{'for': true}"}};

    each_case (c, cases) {
        AUTO_JSON json_t *given = load(c->given);
        AUTO_JSON json_t *normal = NULL;
        struct error *error = params_normalize(method_named("burst"), given, NOW_MS, "--", &normal);

        if (c->seconds) {
            assert_ok(error);
            assert_true(json_get_number(normal, "for") == c->seconds);
        } else {
            assert_error(error, ERROR_INVALID, "--for");
        }
    }
}

static void lists_have_a_limit(void **state)
{
    AUTO_BUFFER struct buffer text = {0};
    json_t *normal = NULL;

    buffer_printf(&text, "{'pid': '");
    for (int pid = 0; pid <= PARAMS_MAX_VALUES; pid++)
        buffer_printf(&text, "%d ", pid);
    buffer_printf(&text, "'}");
    assert_error(normalize(buffer_string(&text), &normal), ERROR_LIMIT, "--pid");
}

static void the_default_window_is_five_minutes(void **state)
{
    AUTO_JSON json_t *nothing = load("{}"), *until = load("{'until': 1000}");
    assert_int_equal(selector_from_params(nothing, NOW_MS).window.since_ms, NOW_MS - 300000);
    assert_int_equal(selector_from_params(nothing, NOW_MS).window.until_ms, NOW_MS);
    assert_int_equal(selector_from_params(until, NOW_MS).window.since_ms, 700000);
}

GROUP(params, TEST(good_parameters_take_one_form), TEST(bad_parameters_are_named),
      TEST(a_bursts_length_is_text_or_seconds_above_zero), TEST(lists_have_a_limit),
      TEST(the_default_window_is_five_minutes))
