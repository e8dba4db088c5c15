#include "scenario.h"

#include <math.h>

#include "arch/arch.h"
#include "protocol/params.h"

enum {
    USUAL_HZ = 19,
    LOOK_MS = 333,
    LEAVES = 400,
    CALLERS = 20,
    STACKS = LEAVES * CALLERS,
    FIRST_PID = 100,
    FIRST_WAITER = 200,
};

struct stage {
    const struct scenario *scenario;
    struct replay *replay;
    uint64_t seed, looks;
    uint64_t run_ns[MAX_WORK], delay_ns[MAX_WORK];
    char stacks[STACKS][32];
};

static double draw(struct stage *stage)
{
    return ((double)(random_next(&stage->seed) >> 11) + 0.5) / 0x1p53;
}

/* By Zipf's law. */
static const char *draw_stack(struct stage *stage)
{
    return stage->stacks[(size_t)pow(STACKS + 1, draw(stage)) - 1];
}

static bool is_under_way(const struct work *work, int64_t time_ms)
{
    time_ms = work->every_ms ? time_ms % work->every_ms : time_ms;
    return time_ms >= work->since_ms && (!work->until_ms || time_ms < work->until_ms);
}

static uint32_t pid_of(const struct scenario *scenario, const struct work *work)
{
    uint32_t first = 0;

    while (strcmp(scenario->work[first].comm ?: "", work->comm) != 0)
        first++;
    return FIRST_PID + first;
}

static void sample(struct stage *stage, const struct work *work, int64_t length_ms)
{
    unsigned frequency_hz = work->frequency_hz ?: USUAL_HZ;
    static const uint64_t registers[REGISTER_COUNT] = {[REGISTER_PC] = 0x1000};
    double left = work->cores * frequency_hz * (double)length_ms / MS_PER_S;

    while ((left += log(draw(stage))) > 0)
        replay_kernel_sample(
            stage->replay, pid_of(stage->scenario, work),
            (struct sample_event){.weight = (uint64_t)NS_PER_S / frequency_hz,
                                  .comm = work->comm,
                                  .in_syscall = work->runs_in != 0,
                                  .syscall = work->runs_in,
                                  .user = work->queued > 0 ? USER_SKIPPED : USER_NONE,
                                  .registers = registers,
                                  .kernel_names = work->stack ?: draw_stack(stage)});
}

/* Work that waits or queues has a thread of its own. A process whose first work does neither also
 * has one that never stops running. */
static void look_at(struct stage *stage, const struct work *work, int64_t time_ms)
{
    uint32_t pid = pid_of(stage->scenario, work), place = (uint32_t)(work - stage->scenario->work);
    struct thread_event thread = {{.tid = pid, .comm = work->comm, .thread = work->comm},
                                  .state = 'R',
                                  .may_be_running = true};

    if (work->waits_in) {
        bool waits = is_under_way(work, time_ms) && draw(stage) < work->cores;

        thread.seen.tid = FIRST_WAITER + place;
        thread.seen.kernel_names = waits ? work->stack : "ep_poll";
        thread.syscall = waits ? work->waits_in : "epoll_wait";
        thread.state = waits ? 'D' : 'S';
        thread.has_stack = true;
        thread.sleeps = thread.switches = stage->looks;
    } else if (work->queued > 0 && time_ms >= work->since_ms) {
        double length_ns = is_under_way(work, time_ms) * LOOK_MS * (double)NS_PER_MS;

        thread.seen.tid = FIRST_WAITER + place;
        thread.sleeps = thread.switches = stage->looks;
        thread.run_ns = stage->run_ns[place] += (uint64_t)(work->cores * length_ns);
        thread.delay_ns = stage->delay_ns[place] += (uint64_t)(work->queued * length_ns);
    } else if (work->queued > 0 || pid != FIRST_PID + place) {
        return;
    }
    replay_emit(stage->replay, (struct event){EVENT_THREAD, .pid = pid, .thread = thread});
}

static void look(struct stage *stage, int64_t time_ms)
{
    stage->looks++;
    replay_emit(stage->replay, (struct event){EVENT_SCAN});
    each_case (work, stage->scenario->work) {
        if (work->comm)
            look_at(stage, work, time_ms);
    }
    replay_emit(stage->replay, (struct event){EVENT_SCAN_END});
}

/* A store that is being closed leaves its housekeeping for the next run. */
static void keep_house(const struct scenario *scenario)
{
    struct store_limits limits = {30 * MS_PER_DAY, scenario->limits.max_size_bytes ?: 1024 * MIB,
                                  scenario->limits.detail_retention_ms};
    const struct run run = {REPLAY_EPOCH_MS + scenario->until_ms, "replayed", .capture = "replay"};
    struct store *store;
    int64_t run_id, bucket_id;

    assert_ok(store_open(REPLAY_DATABASE, limits, NULL, &store));
    store_begin_run(store, &run, &run_id, &bucket_id);
    store_wait_until_idle(store);
    assert_ok(store_close(store));
}

static void record_run(struct stage *stage, int64_t since_ms, int64_t until_ms)
{
    const struct scenario *scenario = stage->scenario;

    stage->replay = replay_start((struct replay_options){
        .at_ms = since_ms, .waits = scenario->waits, .limits = scenario->limits});
    for (int64_t time_ms = since_ms, length_ms; time_ms < until_ms; time_ms += length_ms) {
        /* Three to a second. */
        length_ms = LOOK_MS + (time_ms % MS_PER_S == 0);
        if (scenario->waits)
            look(stage, time_ms);
        each_case (work, scenario->work) {
            if (work->comm && !work->waits_in && is_under_way(work, time_ms))
                sample(stage, work, length_ms);
        }
        replay_wait(stage->replay, length_ms);
        if (time_ms % MS_PER_MINUTE == 0)
            replay_drain(stage->replay);
    }
    replay_stop(stage->replay);
}

void scenario_record(const struct scenario *scenario)
{
    /* A replay outruns the disk, and only the end of a run waits for the store's queue. */
    const int64_t run_ms = MINUTES(50);
    AUTO_FREE struct stage *stage = memory_new(struct stage);

    stage->scenario = scenario;
    stage->seed = scenario->seed;
    for (int i = 0; i < STACKS; i++)
        snprintf(stage->stacks[i], sizeof stage->stacks[i], "leaf%d\ncaller%d\nmain", i % LEAVES,
                 i / LEAVES);
    for (int64_t since_ms = scenario->since_ms; since_ms < scenario->until_ms; since_ms += run_ms)
        record_run(stage, since_ms, MIN(since_ms + run_ms, scenario->until_ms));
    if (scenario->limits.detail_retention_ms)
        keep_house(scenario);
}

double scenario_seconds(int64_t time_ms)
{
    return (double)(REPLAY_EPOCH_MS + time_ms) / MS_PER_S;
}

json_t *scenario_ask(const char *method, int64_t since_ms, int64_t until_ms, const char *params)
{
    AUTO_FREE char *text =
        memory_format("{\"since\": %.3f, \"until\": %.3f%s%s}", scenario_seconds(since_ms),
                      scenario_seconds(until_ms), params ? ", " : "", params ?: "");
    AUTO_JSON json_t *given = json_loads(text, 0, NULL);
    AUTO_JSON json_t *normal = NULL;
    const struct report *report = strcmp(method, "why") == 0        ? &report_why
                                  : strcmp(method, "diff") == 0     ? &report_diff
                                  : strcmp(method, "timeline") == 0 ? &report_timeline
                                                                    : &report_top;
    struct sources sources = {0};
    json_t *reply = NULL;

    assert_non_null(given);
    assert_ok(params_normalize(method_named(method), given, clock_wall_ms(), "", &normal));
    assert_ok(store_open_read_only(REPLAY_DATABASE, &sources.store));
    assert_ok(report_run(report, &sources, normal, (struct rights){.full = true}, &reply));
    assert_ok(store_close(sources.store));
    assert_int_equal(json_get_number(json_object_get(reply, "quality"), "lost"), 0);
    return reply;
}

int scenario_rounds(int usual)
{
    return usual * (int)MAX(strtol(getenv("PROFD_MORE_ROUNDS") ?: "1", NULL, 10), 1);
}

void assert_cores(double cores, double wanted, int64_t length_ms)
{
    double chances = USUAL_HZ * (double)length_ms / MS_PER_S;

    assert_that(fabs(cores - wanted) <= 5 * sqrt(wanted / chances), "%.3f cores are not %.3f",
                cores, wanted);
}
