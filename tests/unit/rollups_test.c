/* Roll-ups change no sum, and say what they fold. */
#include "history.h"
#include "replay.h"
#include "report/common/envelope.h"
#include "store/plan.h"

#define PAGES_PER_HOUR ((uint32_t)(MS_PER_HOUR / PAGE_MS))

static struct span random_window(const struct history *history, uint64_t *seed)
{
    static const int64_t reaches_ms[] = {PAGE_MS, MS_PER_HOUR, 8 * MS_PER_HOUR, 2 * MS_PER_DAY};
    int64_t middle_ms = history->pages[random_below(seed, history->count)].span.since_ms;
    uint64_t reach_ms = (uint64_t)reaches_ms[random_below(seed, COUNT_OF(reaches_ms))];
    struct span window = {middle_ms - random_below(seed, reach_ms), 0};

    window.until_ms = middle_ms + 1 + random_below(seed, reach_ms);
    if (random_below(seed, 3) == 0)
        window.since_ms -= window.since_ms % MS_PER_HOUR;
    return window;
}

static void run_into_fault(struct history *history, uint64_t *seed)
{
    int64_t length_ms = 1000 + random_below(seed, 3 * MS_PER_HOUR);
    AUTO_FREE char *name = memory_format("pin%u", history->count);

    switch (random_below(seed, 12)) {
    case 0:
    case 1:
        history_stop(history);
        history->now_ms += random_below(seed, 2) * length_ms;
        history_start(history);
        break;
    case 2:
        history_step_clock(history, length_ms);
        break;
    case 3:
        history_step_clock(history, -length_ms);
        break;
    case 4: {
        uint32_t page = history->count - 1 - random_below(seed, MIN(history->count, 100));

        assert_ok(history_pin(history, name, history->pages[page].span));
        break;
    }
    default:
        break;
    }
}

/* With `kept_ms` 0, only what is pinned has to stay. */
static void live_and_check(struct history *history, uint32_t hours, int64_t kept_ms, uint64_t seed)
{
    history_start(history);
    while (history->count < hours * PAGES_PER_HOUR) {
        history_write(history, 1 + random_below(&seed, 2 * PAGES_PER_HOUR));
        run_into_fault(history, &seed);
        history_check(history, random_window(history, &seed),
                      history_first_within(history, kept_ms), &seed);
    }
    history_stop(history);
    for (int i = 0; i < 12; i++)
        history_check(history, random_window(history, &seed),
                      history_first_within(history, kept_ms), &seed);
    history_check_all(history, history_first_within(history, kept_ms));
}

static void any_window_equals_a_plain_sum_at_every_level(void **state)
{
    AUTO_HISTORY struct history *history =
        history_create((struct store_limits){30 * MS_PER_DAY, 1024 * MIB, 3 * MS_PER_HOUR});

    history->storm_every = 400;
    live_and_check(history, 32, history->limits.retention_ms, 1);
    assert_int_equal(history_select("SELECT count(DISTINCT level) FROM dictionaries"),
                     LEVEL_COUNT + 1);
    assert_true(history_select("SELECT count(*) FROM dictionaries WHERE folded"));
}

static void and_while_history_expires_by_age(void **state)
{
    AUTO_HISTORY struct history *history =
        history_create((struct store_limits){16 * MS_PER_HOUR, 1024 * MIB, MS_PER_HOUR});

    live_and_check(history, 22, history->limits.retention_ms, 2);
}

static void and_while_it_expires_by_size(void **state)
{
    AUTO_HISTORY struct history *history =
        history_create((struct store_limits){30 * MS_PER_DAY, 2700 * KIB, MS_PER_DAY});

    live_and_check(history, 20, MS_PER_HOUR, 3);
    assert_true(history_select("SELECT count(*) FROM buckets WHERE id = 1") == 0);
}

static void totals_reach_a_roll_up_when_its_buckets_expire(void **state)
{
    AUTO_HISTORY struct history *history =
        history_create((struct store_limits){30 * MS_PER_DAY, 1024 * MIB, MS_PER_HOUR});

    history_start(history);
    history_write(history, PAGES_PER_HOUR / 2);
    assert_true(history_select("SELECT count(*) FROM buckets WHERE id < 0"));
    assert_false(history_select("SELECT count(*) FROM totals WHERE bucket < 0"));
    history_write(history, PAGES_PER_HOUR);
    history_stop(history);
    assert_true(history_select("SELECT count(*) FROM totals WHERE bucket < 0"));
    assert_false(
        history_select("SELECT count(*) FROM dictionaries d WHERE level > 0 AND crowd_bytes"
                       " != (SELECT total(bytes) FROM crowds c JOIN dictionaries"
                       " ON id = c.dictionary"
                       " WHERE c.last_bucket BETWEEN d.first_bucket AND d.last_bucket)"));
    history_check_all(history, 0);
}

static void a_window_of_fine_buckets_is_not_widened(void **state)
{
    AUTO_HISTORY struct history *history =
        history_create((struct store_limits){30 * MS_PER_DAY, 1024 * MIB, MS_PER_DAY});

    history_start(history);
    history_write(history, 7 * PAGES_PER_HOUR);
    history_stop(history);

    AUTO_FREE bool *has = history_find_pages(history, history_span(history, 3, 200));
    for (uint32_t page = 0; page < history->count; page++)
        assert_int_equal(has[page], page >= 3 && page <= 200);
}

static size_t count_planned(struct span window, uint64_t budget_bytes, int64_t slack_ms)
{
    AUTO_ARRAY plan chosen = {0};
    AUTO_SQL struct sql sql;

    sql_open(&sql, HISTORY_DATABASE, SQLITE_OPEN_READONLY);
    plan_make(&sql, (struct plan_options){window, budget_bytes, .slack_ms = slack_ms}, INT64_MAX,
              &chosen);
    assert_ok(sql_take_error(&sql));
    return chosen.count;
}

static void a_large_window_widens_to_roll_ups_within_its_slack(void **state)
{
    AUTO_HISTORY struct history *history =
        history_create((struct store_limits){30 * MS_PER_DAY, 1024 * MIB, MS_PER_DAY});

    history_start(history);
    history_write(history, 4 * PAGES_PER_HOUR);
    history_stop(history);

    struct span window = history_span(history, 1, 2 * PAGES_PER_HOUR - 2);
    assert_int_equal(count_planned(window, 1, PAGE_MS), 2);
    assert_true(count_planned(window, 1, PAGE_MS - 1) > 2);
    assert_true(count_planned(window, UINT64_MAX, PAGE_MS) > 2);
}

static json_t *ask_envelope(const struct history *history, struct selector selector)
{
    CLEANUP(answer_deinit) struct answer answer = {0};

    history_ask(history, &selector, (struct needs){0}, &answer);
    return envelope_create(&answer);
}

static double folded_share(const json_t *reply)
{
    return json_get_number(json_object_get(reply, "quality"), "folded");
}

/* The first service has the storms, and the second has a thousandth of its time. */
static void folding_is_stated_and_spares_the_heaviest_stacks(void **state)
{
    AUTO_HISTORY struct history *history =
        history_create((struct store_limits){30 * MS_PER_DAY, 1024 * MIB, MS_PER_HOUR});
    AUTO_JSON json_t *small = json_pack("[i]", FIRST_SERVICE_PID + 1);

    history->storm_every = 1;
    history_start(history);
    history_write(history, 12);

    struct span first = history_span(history, 0, 4), page = history->pages[2].span;
    AUTO_JSON json_t *whole = ask_envelope(history, (struct selector){first, .whole = true});
    assert_true(folded_share(whole) == 0 && !reply_warns(whole, "folded_stacks"));

    history_stop(history);
    history->limits.detail_retention_ms = 1;
    history_start(history);
    history_stop(history);

    AUTO_JSON json_t *all = ask_envelope(history, (struct selector){first, .whole = true});
    AUTO_JSON json_t *spared =
        ask_envelope(history, (struct selector){first, .values[SELECT_PID] = small});
    AUTO_JSON json_t *narrow = ask_envelope(history, (struct selector){page});
    assert_true(json_equal(json_object_get(all, "samples"), json_object_get(whole, "samples")));
    assert_true(folded_share(all) > 0 && reply_warns(all, "folded_stacks"));
    assert_true(json_get_number(spared, "samples") > 0 && folded_share(spared) == 0);
    assert_true(reply_warns(narrow, "coarse_window") && !reply_warns(all, "coarse_window"));
}

static void folded_waits_are_stated(void **state)
{
    AUTO_HISTORY struct history *history =
        history_create((struct store_limits){30 * MS_PER_DAY, 8 * MIB, 1});

    history->storm_every = 1;
    history_start(history);
    history_write(history, 7);
    history_stop(history);

    AUTO_JSON json_t *rolled_up =
        ask_envelope(history, (struct selector){history_span(history, 0, 4), PROFILE_WALL});
    AUTO_JSON json_t *fine =
        ask_envelope(history, (struct selector){history->pages[7].span, PROFILE_WALL});
    assert_true(reply_warns(rolled_up, "folded_waits") && !reply_warns(fine, "folded_waits"));
}

static void a_damaged_bucket_is_not_rolled_up_as_idleness(void **state)
{
    AUTO_HISTORY struct history *history =
        history_create((struct store_limits){30 * MS_PER_DAY, 1024 * MIB, PAGE_MS});
    CLEANUP(answer_deinit) struct answer answer = {0};
    AUTO_SQL struct sql sql;

    history_start(history);
    history_write(history, 3);
    sql_open(&sql, HISTORY_DATABASE, SQLITE_OPEN_READWRITE);
    sql_script(&sql, "UPDATE profiles SET samples = samples + 1 WHERE bucket = 2");
    assert_ok(sql_take_error(&sql));
    history_write(history, 2 * PAGES_PER_HOUR);

    struct selector selector = {history_span(history, 0, history->count - 1)};
    assert_ok(query_run(&(struct sources){history->store}, &selector, (struct rights){.full = true},
                        (struct needs){0}, &answer));
    history_stop(history);
    assert_int_equal(answer.damaged_buckets, 1);
    assert_int_equal(answer.coverage.gaps.count, 1);
    assert_memory_equal(&answer.coverage.gaps.at->span, &history->pages[1].span,
                        sizeof(struct span));
}

GROUP(rollups, TEST(any_window_equals_a_plain_sum_at_every_level),
      TEST(and_while_history_expires_by_age), TEST(and_while_it_expires_by_size),
      TEST(totals_reach_a_roll_up_when_its_buckets_expire),
      TEST(a_window_of_fine_buckets_is_not_widened),
      TEST(a_large_window_widens_to_roll_ups_within_its_slack),
      TEST(folding_is_stated_and_spares_the_heaviest_stacks), TEST(folded_waits_are_stated),
      TEST(a_damaged_bucket_is_not_rolled_up_as_idleness))
