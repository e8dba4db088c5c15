/* What `diff` marks, in work of known rates. */
#include "scenario.h"

static const json_t *row_of(const json_t *reply, const char *function)
{
    size_t index;
    json_t *row;

    json_array_foreach (json_object_get(reply, "rows"), index, row) {
        if (strcmp(json_get_string(row, "function"), function) == 0)
            return row;
    }
    fail_msg("no row for %s", function);
    return NULL;
}

static void assert_marked(const json_t *reply, const char *measure, const char *wanted)
{
    AUTO_BUFFER struct buffer names = {0};
    size_t index;
    json_t *row;

    json_array_foreach (json_object_get(reply, "rows"), index, row) {
        if (json_get_bool(json_object_get(row, measure), "significant"))
            buffer_printf(&names, "%s%s", names.count ? " " : "", json_get_string(row, "function"));
    }
    assert_string_equal(buffer_string(&names), wanted);
}

static void one_rise_marks_nothing_else_though_every_share_falls(void **state)
{
    scenario_record(&(struct scenario){1, .until_ms = MINUTES(10),
                                       .work = {{"server", 1},
                                                {"server", 0.5, "steady\nmain"},
                                                {"server", 2, "scan\nhandle\nmain", MINUTES(5)},
                                                {"server", 0.2, "handle\nmain"}}});

    AUTO_JSON json_t *by_self = scenario_ask("diff", MINUTES(5), MINUTES(10), NULL);
    assert_true(json_get_bool(by_self, "significant"));
    assert_marked(by_self, "self", "scan");
    assert_cores(json_get_number(row_of(by_self, "scan"), "cores"), 2, MINUTES(5));
    assert_cores(json_get_number(row_of(by_self, "steady"), "cores"), 0.5, MINUTES(5));
    assert_cores(json_get_number(row_of(by_self, "steady"), "base_cores"), 0.5, MINUTES(5));
    assert_false(json_get_bool(row_of(by_self, "handle"), "significant"));

    AUTO_JSON json_t *by_total =
        scenario_ask("diff", MINUTES(5), MINUTES(10), "\"sort\": \"total\"");
    assert_true(json_get_bool(row_of(by_total, "handle"), "significant"));
    assert_cores(json_get_number(row_of(by_total, "handle"), "cores"), 2.2, MINUTES(5));
    assert_false(json_get_bool(row_of(by_total, "steady"), "significant"));
}

static void a_rise_from_a_tenth_of_a_core_by_half_is_marked(void **state)
{
    int rounds = scenario_rounds(10), found = 0;

    scenario_record(
        &(struct scenario){2, .until_ms = rounds * MINUTES(10),
                           .work = {{"server", 0.3},
                                    {"server", 0.1, "parse"},
                                    {"server", 0.05, "parse", MINUTES(5), 0, MINUTES(10)}}});
    for (int round = 1; round <= rounds; round++) {
        AUTO_JSON json_t *reply =
            scenario_ask("diff", round * MINUTES(10) - MINUTES(5), round * MINUTES(10), NULL);

        found += json_get_bool(row_of(reply, "parse"), "significant");
    }
    print_message("found in %d of %d runs\n", found, rounds);
    assert_true(10 * found >= 9 * rounds);
}

static void wall_time_shows_a_wait_that_cpu_time_does_not(void **state)
{
    scenario_record(&(struct scenario){
        3, .until_ms = MINUTES(2), .waits = true,
        .work = {{"server", 1, "steady"},
                 {"server", 1, "__mutex_lock", MINUTES(1), .waits_in = "open"}}});

    AUTO_JSON json_t *cpu = scenario_ask("diff", MINUTES(1), MINUTES(2), NULL);
    AUTO_JSON json_t *wall = scenario_ask("diff", MINUTES(1), MINUTES(2), "\"kind\": \"wall\"");
    assert_true(json_is_false(json_object_get(cpu, "significant")));
    assert_true(json_get_bool(row_of(wall, "__mutex_lock"), "significant"));
    assert_false(json_get_bool(row_of(wall, "steady"), "significant"));
}

static void gaps_are_not_idleness_in_either_window(void **state)
{
    scenario_record(
        &(struct scenario){4, .until_ms = MINUTES(2), .work = {{"server", 1, "steady"}}});
    scenario_record(
        &(struct scenario){5, MINUTES(9), MINUTES(10), .work = {{"server", 1, "steady"}}});

    AUTO_JSON json_t *reply = scenario_ask("diff", MINUTES(5), MINUTES(10), NULL);
    assert_true(json_is_false(json_object_get(reply, "significant")));
    assert_cores(json_get_number(row_of(reply, "steady"), "base_cores"), 1, MINUTES(2));
    assert_cores(json_get_number(row_of(reply, "steady"), "cores"), 1, MINUTES(1));
    assert_true(reply_warns(reply, "base_gaps"));

    AUTO_JSON json_t *no_base = scenario_ask("diff", MINUTES(9), MINUTES(10), NULL);
    AUTO_JSON json_t *no_window = scenario_ask("diff", MINUTES(2), MINUTES(4), NULL);
    assert_true(reply_warns(no_base, "no_base") && reply_warns(no_window, "no_samples"));

    const json_t *unknowns[] = {no_base, no_window};
    each_case (unknown, unknowns) {
        assert_true(json_is_null(json_object_get(*unknown, "significant")));
        assert_int_equal(json_array_size(json_object_get(*unknown, "rows")), 0);
    }
}

static void the_base_window_follows_from_what_is_given(void **state)
{
    static const struct {
        int given_since, given_until, since, until; /* minutes; 0 if not given */
    } cases[] = {
        {0, 0, 4, 6}, {1, 0, 1, 3},  {5, 0, 5, 6}, {0, 3, 1, 3},
        {1, 5, 1, 5}, {8, 0, 8, 10}, {5, 7, 5, 7},
    };

    scenario_record(&(struct scenario){6, .until_ms = MINUTES(10), .work = {{"server", 0.1}}});
    each_case (known, cases) {
        AUTO_BUFFER struct buffer params = {0};

        buffer_printf(&params, "\"limit\": 1");
        if (known->given_since)
            buffer_printf(&params, ", \"base-since\": %.0f",
                          scenario_seconds(MINUTES(known->given_since)));
        if (known->given_until)
            buffer_printf(&params, ", \"base-until\": %.0f",
                          scenario_seconds(MINUTES(known->given_until)));

        AUTO_JSON json_t *reply =
            scenario_ask("diff", MINUTES(6), MINUTES(8), buffer_string(&params));
        const json_t *window = json_object_get(json_object_get(reply, "base"), "window");
        assert_that(json_get_number(window, "since") == scenario_seconds(MINUTES(known->since)) &&
                        json_get_number(window, "until") == scenario_seconds(MINUTES(known->until)),
                    "the wrong base for %s", buffer_string(&params));
        assert_int_equal(reply_warns(reply, "overlapping_base"), known->until == 7);
    }
}

GROUP(diff, TEST(one_rise_marks_nothing_else_though_every_share_falls),
      TEST(a_rise_from_a_tenth_of_a_core_by_half_is_marked),
      TEST(wall_time_shows_a_wait_that_cpu_time_does_not),
      TEST(gaps_are_not_idleness_in_either_window),
      TEST(the_base_window_follows_from_what_is_given))
