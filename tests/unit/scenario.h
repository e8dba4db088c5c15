/* Work of known rates, sampled at random as on a host with many CPUs, and recorded by replay. */
#pragma once

#include "replay.h"

#define SECONDS(count) ((count)*MS_PER_S)
#define MINUTES(count) ((count)*MS_PER_MINUTE)

enum {
    MAX_WORK = 8
};

struct work {
    const char *comm;
    double cores; /* for a wait, the share of one thread's time */

    /* Leaf first, a name a line. With none, 400 functions of very unequal weights under 20 callers,
     * all under "main". */
    const char *stack;

    int64_t since_ms, until_ms; /* with no end, to that of the scenario */
    int64_t every_ms;           /* unless 0, those two count from each multiple of this */
    const char *waits_in;       /* a system call; its thread is otherwise idle */
    uint32_t runs_in;           /* the number of a system call, or 0 */
    unsigned frequency_hz;      /* 19 unless given */

    /* The share of one thread's time that it waits for a CPU. Only such work has user code too. */
    double queued;
};

struct scenario {
    uint64_t seed;
    int64_t since_ms, until_ms;
    bool waits;
    struct store_limits limits;
    struct work work[MAX_WORK];
};

/* Adds to the database. */
void scenario_record(const struct scenario *scenario);

/* Asks the database. `params` are those of a JSON object, without its braces, or NULL. */
json_t *scenario_ask(const char *method, int64_t since_ms, int64_t until_ms, const char *params);

/* As a parameter or a reply has that time. */
double scenario_seconds(int64_t time_ms);

/* That many, times $PROFD_MORE_ROUNDS: more than a test needs make a better measurement. */
int scenario_rounds(int usual);

/* Checks a sampled rate against the true one, by the samples that so long a time should have. */
void assert_cores(double cores, double wanted, int64_t length_ms);
