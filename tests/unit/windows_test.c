/* What a window of recorded time adds up to, and what it admits to lacking. */
#include "replay.h"

#define BUCKET_MS (30 * MS_PER_S)

struct taken {
    int64_t time_ms;
    uint32_t pid;
    uint64_t weight_ns;
};
typedef ARRAY(struct taken) taken_list;

static void check_random_window(struct replay *replay, const taken_list *all, int64_t end_ms,
                                uint64_t *seed)
{
    int64_t reach_ms = random_below(seed, 2) ? end_ms : MIN(end_ms, 2 * BUCKET_MS);
    int64_t since_ms = end_ms - 1 - random_below(seed, (uint64_t)reach_ms);
    int64_t until_ms = since_ms + 1 + random_below(seed, (uint64_t)reach_ms);
    uint32_t pid = random_below(seed, 2) ? 1 + random_below(seed, 20) : 0;
    AUTO_FREE char *params = pid ? memory_format("{\"pid\": %u}", pid) : NULL;
    uint64_t samples = 0, weight_ns = 0;

    array_each (taken, all) {
        int64_t bucket_ms = taken->time_ms / BUCKET_MS * BUCKET_MS;
        if (bucket_ms < until_ms && since_ms < bucket_ms + BUCKET_MS &&
            (!pid || pid == taken->pid)) {
            samples++;
            weight_ns += taken->weight_ns;
        }
    }
    AUTO_JSON json_t *reply =
        replay_ask(replay, (struct question){since_ms, until_ms, &report_ps, params});
    assert_int_equal(json_get_number(reply, "samples"), samples);
    assert_int_equal(json_get_number(reply, "seconds") * 1e3 + 0.5, weight_ns / NS_PER_MS);
}

/* Over an hour, so that several dictionaries end on the way. */
static void any_window_equals_a_plain_sum(void **state)
{
    static const char *const names[] = {"redis", "nginx", "cc1", "a) R (b", "caf\xc3"};
    struct replay *replay = replay_start((struct replay_options){.bucket_ms = BUCKET_MS});
    AUTO_ARRAY taken_list all = {0};
    uint64_t seed = 1;
    int64_t now_ms = 0;

    while (now_ms < 70 * MS_PER_MINUTE) {
        struct taken taken = {now_ms, 1 + random_below(&seed, 20)};
        taken.weight_ns = (1 + random_below(&seed, 60)) * (uint64_t)NS_PER_MS;
        array_push(&all, taken);
        replay_kernel_sample(replay, taken.pid,
                             (struct sample_event){.weight = taken.weight_ns,
                                                   .comm = names[random_below(&seed, 5)]});
        /* Some land exactly on an edge. */
        int64_t pause_ms = random_below(&seed, 50) ? 1 + random_below(&seed, 2000)
                                                   : BUCKET_MS - now_ms % BUCKET_MS;
        replay_wait(replay, pause_ms);
        now_ms += pause_ms;
        if (random_below(&seed, 25) == 0) {
            replay_drain(replay);
            check_random_window(replay, &all, now_ms, &seed);
        }
    }
    replay_stop(replay);
    for (int i = 0; i < 60; i++)
        check_random_window(NULL, &all, now_ms, &seed);
}

static void sample_each_second(struct replay *replay, const char *comm, int seconds)
{
    for (int i = 0; i < seconds; i++) {
        replay_kernel_sample(replay, 7, (struct sample_event){.comm = comm});
        replay_wait(replay, MS_PER_S);
    }
    replay_drain(replay);
}

static int64_t second_of(const json_t *span, const char *edge)
{
    return (int64_t)json_get_number(span, edge) - REPLAY_EPOCH_MS / MS_PER_S;
}

static void windows_widen_to_bucket_edges(void **state)
{
    static const struct {
        int64_t since_ms, until_ms, since_s, until_s;
    } cases[] = {
        {7000, 12000, 5, 15}, {5000, 10000, 5, 10}, {4999, 10001, 0, 15}, {21000, 22000, 20, 23}};
    struct replay *replay = replay_start((struct replay_options){0});

    sample_each_second(replay, "a", 23);
    each_case (c, cases) {
        AUTO_JSON json_t *reply = replay_ask(replay, (struct question){c->since_ms, c->until_ms});
        assert_int_equal(second_of(json_object_get(reply, "window"), "since"), c->since_s);
        assert_int_equal(second_of(json_object_get(reply, "window"), "until"), c->until_s);
        assert_int_equal(json_get_number(reply, "samples"), c->until_s - c->since_s);
    }
    replay_stop(replay);
}

static void assert_gaps(struct replay *replay, struct question question, const char *wanted)
{
    AUTO_JSON json_t *reply = replay_ask(replay, question);
    AUTO_BUFFER struct buffer text = {0};
    const json_t *gaps = json_object_get(json_object_get(reply, "quality"), "gaps");
    for (size_t i = 0; i < json_array_size(gaps); i++) {
        const json_t *gap = json_array_get(gaps, i);
        buffer_printf(&text, "%" PRId64 "-%" PRId64 " %s;", second_of(gap, "since"),
                      second_of(gap, "until"), json_get_string(gap, "cause"));
    }
    assert_string_equal(buffer_string(&text), wanted);
}

static void gaps_have_causes_and_idleness_is_none(void **state)
{
    struct replay *replay = replay_start((struct replay_options){.at_ms = 12000});
    sample_each_second(replay, "first", 10);
    replay_scan(replay, 20000);
    replay_stop(replay);

    replay = replay_start((struct replay_options){.at_ms = 61000});
    sample_each_second(replay, "second", 7);
    replay_step_clock(replay, 30000);
    sample_each_second(replay, "third", 4);
    assert_gaps(replay, (struct question){0, 120000},
                "0-12 no_record;42-61 not_running;68-98 interrupted;102-120 no_record;");
    assert_gaps(replay, (struct question){25000, 40000}, "");
    assert_stacks(replay, (struct question){0, 120000},
                  "first;[kernel] 10\nsecond;[kernel] 7\nthird;[kernel] 4\n");
    replay_stop(replay);
}

static void a_step_back_overwrites_nothing(void **state)
{
    struct replay *replay = replay_start((struct replay_options){.bucket_ms = MS_PER_MINUTE});
    const struct question repeated = {0, MS_PER_MINUTE};

    sample_each_second(replay, "before", 60);
    replay_scan(replay, 59 * MS_PER_MINUTE);
    replay_step_clock(replay, -MS_PER_HOUR);
    sample_each_second(replay, "after", 30);
    assert_stacks(replay, repeated, "after;[kernel] 30\nbefore;[kernel] 60\n");
    assert_gaps(replay, (struct question){0, MS_PER_HOUR}, "");
    replay_stop(replay);
    assert_stacks(NULL, repeated, "after;[kernel] 30\nbefore;[kernel] 60\n");
}

static void a_step_ahead_expires_nothing(void **state)
{
    const int64_t month_ms = 31 * MS_PER_DAY;
    struct replay *replay =
        replay_start((struct replay_options){.limits.retention_ms = MS_PER_DAY});

    sample_each_second(replay, "before", 20);
    replay_step_clock(replay, month_ms);
    sample_each_second(replay, "after", 20);
    replay_stop(replay);
    assert_stacks(NULL, (struct question){0, MS_PER_DAY}, "before;[kernel] 20\n");
    assert_stacks(NULL, (struct question){month_ms, 2 * month_ms}, "after;[kernel] 20\n");
    assert_gaps(NULL, (struct question){0, month_ms + 40000}, "20-2678420 interrupted;");
}

static void assert_lost(struct replay *replay, struct question question, uint64_t wanted)
{
    AUTO_JSON json_t *reply = replay_ask(replay, question);
    assert_int_equal(json_get_number(json_object_get(reply, "quality"), "lost"), wanted);
    assert_int_equal(reply_warns(reply, "lost_samples"), wanted > 0);
}

static void lost_samples_are_shared_out_over_their_time(void **state)
{
    static const uint64_t by_bucket[] = {0, 200, 500, 500, 100, 0};
    struct replay *replay = replay_start((struct replay_options){0});

    replay_wait(replay, 8000);
    struct loss_event loss = {LOSS_SAMPLES, 1300, replay_monotonic_ns(replay) + 13 * NS_PER_S};
    replay_emit(replay, (struct event){.type = EVENT_LOSS, .loss = loss});
    replay_scan(replay, 13000);
    assert_lost(replay, (struct question){0, 30000}, 1300);
    replay_scan(replay, 9000);
    replay_stop(replay);
    for (int64_t i = 0; i < (int64_t)COUNT_OF(by_bucket); i++)
        assert_lost(NULL, (struct question){i * 5000, (i + 1) * 5000}, by_bucket[i]);
}

GROUP(windows, TEST(any_window_equals_a_plain_sum), TEST(windows_widen_to_bucket_edges),
      TEST(gaps_have_causes_and_idleness_is_none), TEST(a_step_back_overwrites_nothing),
      TEST(a_step_ahead_expires_nothing), TEST(lost_samples_are_shared_out_over_their_time))
