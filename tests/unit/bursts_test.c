/* Bursts on a fake clock: exact totals, shared rates, and allowances that take an hour. */
#include "replay.h"

enum {
    USUAL_PERIOD_MS = 50
};

static const struct rights alice = {.uid = 1001}, bob = {.uid = 1002};

/* Two processes have a CPU each. The fast clock ticks every millisecond while it runs at all. */
static void run_both(struct replay *replay, int64_t duration_ms)
{
    bool is_fast = replay_rate_hz(replay, SOURCE_FAST_CLOCK);

    while (duration_ms--) {
        replay_wait(replay, 1);
        for (uint32_t pid = 7; pid <= 8; pid++) {
            if (is_fast)
                replay_kernel_sample(replay, pid, (struct sample_event){SOURCE_FAST_CLOCK});
            if (replay_monotonic_ns(replay) % (USUAL_PERIOD_MS * NS_PER_MS) == 0)
                replay_kernel_sample(replay, pid,
                                     (struct sample_event){.weight = USUAL_PERIOD_MS * NS_PER_MS});
        }
    }
    replay_drain(replay);
}

static void assert_total(struct replay *replay, const char *params, double seconds, int samples)
{
    AUTO_JSON json_t *reply = replay_ask(replay, (struct question){0, MS_PER_HOUR, NULL, params});

    assert_float_equal(json_get_number(reply, "seconds"), seconds, 1e-6);
    assert_int_equal(json_get_number(reply, "samples"), samples);
}

static void rounded_weights_keep_their_sum(void **state)
{
    struct replay *replay = replay_start((struct replay_options){0});

    for (uint64_t step = 0; step < 100; step++) {
        replay_wait(replay, USUAL_PERIOD_MS);
        replay_kernel_sample(replay, 7, (struct sample_event){.weight = 49505000 + step * 10000});
    }
    replay_drain(replay);
    assert_total(replay, "{\"pid\": 7}", 5, 100);
    replay_stop(replay);
}

static void each_moment_counts_once_whatever_covers_it(void **state)
{
    struct replay *replay = replay_start((struct replay_options){0});

    run_both(replay, 1020);
    assert_ok(replay_burst(replay, "{\"pid\": 7, \"for\": 1}", NULL));
    run_both(replay, 500);
    assert_ok(replay_burst(replay, "{\"pid\": 7, \"for\": 60}", NULL));
    run_both(replay, 1010);
    assert_ok(replay_burst(replay, "{\"stop\": 2}", NULL));
    run_both(replay, 7470);

    /* Of the usual 200 ticks, 29 fall wholly within the bursts. */
    assert_total(replay, "{\"pid\": 7}", 10, 1510 + 200 - 29);
    assert_total(replay, "{\"pid\": 8}", 10, 200);
    replay_stop(replay);
}

/* The two weights meet in one row of one bucket. Together they are worth 124 samples. */
static void intervals_allow_for_the_heavy_samples_around_a_burst(void **state)
{
    struct replay *replay = replay_start((struct replay_options){0});

    run_both(replay, 4000);
    assert_ok(replay_burst(replay, "{\"pid\": 7, \"for\": 1}", NULL));
    run_both(replay, 999);
    replay_stop(replay);

    AUTO_JSON json_t *reply = replay_ask(NULL, (struct question){0, 5000, NULL, "{\"pid\": 7}"});
    const json_t *stack = json_array_get(json_object_get(reply, "stacks"), 0);
    double low = json_number_value(json_array_get(json_object_get(stack, "interval"), 0));
    assert_float_equal(low, 0.97F, 0.001F);
}

static void the_rate_is_that_of_the_most_eager(void **state)
{
    struct replay *replay = replay_start((struct replay_options){0});

    assert_ok(replay_burst(replay, "{\"frequency\": 10}", NULL));
    assert_int_equal(replay_rate_hz(replay, SOURCE_FAST_CLOCK), 0);
    assert_ok(replay_burst(replay, "{\"frequency\": 4000, \"for\": 10}", NULL));
    assert_ok(replay_burst(replay, "{\"frequency\": 500, \"for\": 20}", NULL));
    assert_error(replay_burst(replay, "{\"event\": \"cycles\"}", NULL), ERROR_UNAVAILABLE,
                 "cycles");
    assert_int_equal(replay_rate_hz(replay, SOURCE_FAST_CLOCK), 4000);
    replay_wait(replay, 10000);
    assert_int_equal(replay_rate_hz(replay, SOURCE_FAST_CLOCK), 500);
    replay_wait(replay, 10000);
    assert_int_equal(replay_rate_hz(replay, SOURCE_FAST_CLOCK), 0);
    replay_stop(replay);
}

static void events_count_only_within_their_burst_and_never_as_time(void **state)
{
    static const char faults[] = "{\"kind\": \"page-faults\"}";
    struct replay *replay = replay_start((struct replay_options){0});

    assert_ok(replay_burst(replay, "{\"event\": \"page-faults\", \"pid\": 7, \"for\": 1}", NULL));
    for (int i = 0; i < 20; i++) {
        for (uint32_t pid = 7; pid <= 8; pid++)
            replay_kernel_sample(replay, pid, (struct sample_event){SOURCE_PAGE_FAULTS, 1});
        replay_kernel_sample(replay, 7, (struct sample_event){.weight = 100 * NS_PER_MS});
        replay_scan(replay, 100);
    }
    assert_total(replay, faults, 0, 10);
    assert_total(replay, "{}", 2, 20);

    AUTO_JSON json_t *reply = replay_ask(replay, (struct question){0, MS_PER_HOUR, NULL, faults});
    assert_int_equal(json_get_number(reply, "events"), 10);
    assert_false(reply_warns(reply, "few_samples"));
    replay_stop(replay);
}

static void a_quota_runs_out_and_comes_back(void **state)
{
    struct replay *replay = replay_start((struct replay_options){0});

    assert_error(replay_burst(replay, "{\"frequency\": 1000}", &alice), ERROR_LIMIT, "999 Hz");
    assert_error(replay_burst(replay, "{\"for\": 301}", &alice), ERROR_LIMIT, "5m left");
    assert_ok(replay_burst(replay, "{\"for\": 300}", &alice));
    replay_wait(replay, 6 * MS_PER_MINUTE);
    assert_error(replay_burst(replay, "{\"for\": 31}", &alice), ERROR_LIMIT, "30s left");
    assert_ok(replay_burst(replay, "{\"for\": 300}", &bob));
    assert_ok(replay_burst(replay, "{\"for\": 3600}", NULL));
    assert_error(replay_burst(replay, "{\"for\": 3601}", NULL), ERROR_LIMIT, "an hour");
    replay_wait(replay, 54 * MS_PER_MINUTE);
    assert_ok(replay_burst(replay, "{\"for\": 300}", &alice));
    replay_stop(replay);
}

static void only_the_time_that_ran_is_paid_for_and_only_once(void **state)
{
    struct replay *replay = replay_start((struct replay_options){0});

    assert_ok(replay_burst(replay, "{\"for\": 300}", &alice));
    assert_ok(replay_burst(replay, "{\"for\": 300}", &alice));
    assert_error(replay_burst(replay, "{\"stop\": 1}", &bob), ERROR_UNAVAILABLE, "no burst 1");
    assert_ok(replay_burst(replay, "{\"stop\": 1}", &alice));
    replay_wait(replay, 2 * MS_PER_MINUTE);
    for (int i = 0; i < 2; i++)
        assert_ok(replay_burst(replay, "{\"stop\": 2}", &alice));
    assert_error(replay_burst(replay, "{\"for\": 191}", &alice), ERROR_LIMIT, "3m10s left");
    replay_stop(replay);
}

static void ordinary_users_cannot_crowd_out_root(void **state)
{
    struct replay *replay = replay_start((struct replay_options){0});

    for (uint32_t uid = 1; uid <= 8; uid++) {
        for (int i = 0; i < 4; i++)
            assert_ok(replay_burst(replay, "{}", &(struct rights){.uid = uid}));
        assert_error(replay_burst(replay, "{}", &(struct rights){.uid = uid}), ERROR_LIMIT,
                     "4 bursts");
    }
    assert_error(replay_burst(replay, "{}", &alice), ERROR_LIMIT, "32 bursts");
    assert_ok(replay_burst(replay, "{}", NULL));
    replay_stop(replay);
}

GROUP(bursts, TEST(rounded_weights_keep_their_sum),
      TEST(each_moment_counts_once_whatever_covers_it),
      TEST(intervals_allow_for_the_heavy_samples_around_a_burst),
      TEST(the_rate_is_that_of_the_most_eager),
      TEST(events_count_only_within_their_burst_and_never_as_time),
      TEST(a_quota_runs_out_and_comes_back), TEST(only_the_time_that_ran_is_paid_for_and_only_once),
      TEST(ordinary_users_cannot_crowd_out_root))
