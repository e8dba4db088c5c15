/* A scan that draws from a crowd of threads keeps its time and its shares, and reads few. */
#include <math.h>

#include "capture/threads/draw_plan.h"
#include "replay.h"

enum {
    PID = 100,
    CROWD = 10000,
    ALLOWED_READS = 8,
    SCAN_MS = 1000,
};

struct stage {
    struct replay *replay;
    struct draw_plan plan;
    uint64_t scans;
};

static struct stage start(void)
{
    struct stage stage = {replay_start((struct replay_options){.waits = true})};

    draw_plan_init(&stage.plan);
    stage.plan.random = 1;
    return stage;
}

static void stop(struct stage *stage)
{
    draw_plan_deinit(&stage->plan);
    replay_stop(stage->replay);
}

static void emit(void *replay, const struct event *event)
{
    replay_emit(replay, *event);
}

/* The last `unmoved` threads are in a group of their own. The last quarter wait for the disk, and
 * the others sleep. Returns how many were read. */
static uint32_t scan(struct stage *stage, uint32_t unmoved)
{
    struct thread_scanner scanner = {.allowed_reads = ALLOWED_READS};
    struct draws draws;
    uint32_t reads = 0;

    stage->scans++;
    draw_plan_begin(&stage->plan, &scanner, &draws);
    replay_emit(stage->replay, (struct event){EVENT_SCAN, .interval_ns = SCAN_MS * NS_PER_MS});
    for (uint32_t i = 0; i < CROWD; i++) {
        uint32_t group = DRAW_GROUP(PID, i >= CROWD - unmoved);
        bool is_on_disk = i >= CROWD / 4 * 3;
        int outcome = draws_choose(&draws, group);

        if (outcome == DRAW_SKIPPED)
            continue;
        reads++;
        draw_plan_count(&stage->plan, group);
        replay_emit(stage->replay,
                    (struct event){EVENT_THREAD, .pid = PID,
                                   .thread = {.seen = {.tid = PID + i,
                                                       .comm = "crowd",
                                                       .thread = "crowd",
                                                       .kernel_names = is_on_disk ? "ext4_sync_file"
                                                                                  : "do_nanosleep"},
                                              .state = is_on_disk ? 'D' : 'S',
                                              .syscall = is_on_disk ? "fsync" : "nanosleep",
                                              .has_stack = true,
                                              .born_ns = NS_PER_S,
                                              .sleeps = stage->scans,
                                              .switches = stage->scans,
                                              .drawn = drawn_of(group, outcome)}});
    }
    draw_plan_end(&stage->plan, &scanner, &draws, (struct event_sink){emit, stage->replay});
    replay_emit(stage->replay, (struct event){EVENT_SCAN_END});
    replay_wait(stage->replay, SCAN_MS);
    return reads;
}

static double seconds_of(struct stage *stage, const char *cause)
{
    AUTO_JSON json_t *reply =
        replay_ask(stage->replay, (struct question){0, MS_PER_DAY, &report_waits});
    double seconds = 0;
    size_t index;
    json_t *row;

    json_array_foreach (json_object_get(reply, "rows"), index, row) {
        if (strcmp(json_get_string(row, "cause"), cause) == 0)
            seconds += json_number_value(json_object_get(row, "seconds"));
    }
    return seconds;
}

static void groups_that_change_size_keep_their_time_and_are_never_read_whole(void **state)
{
    static const uint32_t unmoved[] = {0, 6000, 40, 9000, 100, 0, 9900, 0};
    CLEANUP(stop) struct stage stage = start();

    assert_int_equal(scan(&stage, 0), CROWD);
    for (int round = 0; round < 8; round++) {
        each_case (count, unmoved)
            assert_in_range(scan(&stage, *count), ALLOWED_READS, CROWD / 30);
    }
    replay_drain(stage.replay);

    double on_disk = seconds_of(&stage, "disk"), all = on_disk + seconds_of(&stage, "sleep");
    double threads = all / (double)(stage.scans - 1);
    assert_that(fabs(threads - CROWD) < 1, "%f threads", threads);
    assert_that(fabs(on_disk / all - 0.25) < 0.02, "%f on the disk", on_disk / all);
}

GROUP(draws, TEST(groups_that_change_size_keep_their_time_and_are_never_read_whole))
