/* The real recorder, store and queries on scripted events and a fake clock. The folder "proc"
 * stands in for /proc. Times are wall-clock milliseconds since REPLAY_EPOCH_MS. */
#pragma once

#include "base/json.h"
#include "capture/capture.h"
#include "query/query.h"
#include "report/report.h"
#include "store/store.h"
#include "unit.h"

/* A midnight long past: the future has no gaps, and a query takes that from the real clock. */
#define REPLAY_EPOCH_MS INT64_C(1600041600000)
#define REPLAY_DATABASE "profd.db"

struct replay_options {
    int64_t at_ms;
    int64_t bucket_ms;          /* 5 s unless given */
    bool waits;                 /* the script has scans too */
    struct store_limits limits; /* generous unless given */
};

struct replay;

struct replay *replay_start(struct replay_options options);
void replay_stop(struct replay *replay);

/* Moves the script's clock. The recorder learns of it, and of the events, at the next drain. */
void replay_wait(struct replay *replay, int64_t duration_ms);
void replay_drain(struct replay *replay);

/* Waits and then drains. */
void replay_scan(struct replay *replay, int64_t duration_ms);

/* Sets the wall clock, with no time passing. */
void replay_step_clock(struct replay *replay, int64_t step_ms);
int64_t replay_monotonic_ns(const struct replay *replay);

/* Adds an event at the script's time. What it points to must last until it is drained. */
void replay_emit(struct replay *replay, struct event event);

/* A sample of a kernel thread. Its weight is a millisecond unless given. */
void replay_kernel_sample(struct replay *replay, uint32_t pid, struct sample_event sample);

/* Asks as `profctl burst` does. `params` is a JSON object, and `rights` are full unless given. */
MUST_CHECK struct error *replay_burst(struct replay *replay, const char *params,
                                      const struct rights *rights);

/* The rate at which a burst's source runs. Those that need hardware counters are refused. */
unsigned replay_rate_hz(struct replay *replay, enum sample_source source);

struct question {
    int64_t since_ms, until_ms;
    const struct report *report; /* stacks unless given */
    const char *params;          /* more of them, as a JSON object */
    const struct rights *rights; /* full unless given */
};

/* With no replay, the database alone answers. */
json_t *replay_ask(struct replay *replay, struct question question);
uint64_t replay_count(struct replay *replay, struct question question);

/* `wanted` has a line "comm;root;...;leaf samples" for each row, in the order of strcmp. */
void assert_stacks(struct replay *replay, struct question question, const char *wanted);

/* The message of that warning, or NULL. */
const char *reply_warning(const json_t *reply, const char *code);
bool reply_warns(const json_t *reply, const char *code);
