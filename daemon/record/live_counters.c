#include "record/live_counters.h"

#include <math.h>
#include <stdio.h>
#include <xxhash.h>

#include "base/map.h"
#include "base/thread.h"

#define HALF_LIFE_NS (300 * NS_PER_S)
#define RANKING_INTERVAL_NS NS_PER_S
#define COUNTED_WAIT_NS (2 * NS_PER_MS) /* less than the shortest time between scans */

/* A command takes another's series only if it is heavier by both of these. Near equals then do not
 * swap again and again, and a flood of brief names makes no new series. */
#define HOLDER_FACTOR 1.25
#define HOLDER_LEAD_NS (100.0 * NS_PER_MS)

/* Of the commands without a series, the heaviest are watched, and some more between rankings. */
enum {
    KEPT_CANDIDATES = 512,
    MAX_CANDIDATES = 2048
};

struct command {
    struct command_total total;
    double weight_ns; /* fades with time */
    bool has_series;
};

/* Gives series to the heaviest commands. */
struct ranking {
    struct command_total other;
    ARRAY(struct command *) commands;
    struct map by_hash;
    size_t series;
    int64_t ranked_ns;
};

struct live_counters {
    pthread_mutex_t lock;
    size_t max_commands;
    struct totals totals; /* without its lists */
    struct ranking runners, waiters;
};

static uint64_t hash_of(const char *comm)
{
    return XXH3_64bits(comm, strlen(comm));
}

struct live_counters *live_counters_create(size_t max_commands)
{
    struct live_counters *live_counters = memory_new(struct live_counters);

    *live_counters = (struct live_counters){.lock = PTHREAD_MUTEX_INITIALIZER,
                                            .max_commands = max_commands,
                                            .totals.all.comm = OTHER_COMMANDS,
                                            .runners.other.comm = OTHER_COMMANDS,
                                            .waiters.other.comm = OTHER_COMMANDS};
    return live_counters;
}

static void ranking_deinit(struct ranking *ranking)
{
    array_each (command, &ranking->commands)
        memory_free(*command);
    array_deinit(&ranking->commands);
    map_deinit(&ranking->by_hash);
}

void live_counters_destroy(struct live_counters *live_counters)
{
    ranking_deinit(&live_counters->runners);
    ranking_deinit(&live_counters->waiters);
    memory_free(live_counters);
}

static double claim_of(const struct command *command)
{
    return command->has_series ? command->weight_ns * HOLDER_FACTOR + HOLDER_LEAD_NS
                               : command->weight_ns;
}

static int strongest_claim_first(const void *left, const void *right)
{
    return COMPARE(claim_of(*(struct command *const *)right),
                   claim_of(*(struct command *const *)left));
}

/* A series that ends is forgotten. If the command earns another, that starts from 0. */
static void rank(struct ranking *ranking, size_t max_commands)
{
    array_sort(&ranking->commands, strongest_claim_first);
    ranking->series = 0;
    array_each (entry, &ranking->commands) {
        struct command *command = *entry;

        command->has_series = ranking->series < max_commands;
        ranking->series += command->has_series;
        if (!command->has_series) {
            command->total.user_ns = command->total.kernel_ns = 0;
            memset(command->total.waited_ns, 0, sizeof command->total.waited_ns);
        }
    }
    while (ranking->commands.count > max_commands + KEPT_CANDIDATES) {
        struct command *lightest = ranking->commands.at[--ranking->commands.count];

        memory_free(map_remove(&ranking->by_hash, hash_of(lightest->total.comm)));
    }
}

static void rank_if_due(struct ranking *ranking, size_t max_commands, int64_t now_ns)
{
    if (now_ns < ranking->ranked_ns + RANKING_INTERVAL_NS)
        return;

    double fading = exp2((double)(ranking->ranked_ns - now_ns) / HALF_LIFE_NS);
    array_each (command, &ranking->commands)
        (*command)->weight_ns *= fading;
    ranking->ranked_ns = now_ns;
    if (ranking->commands.count > ranking->series)
        rank(ranking, max_commands);
}

static struct command *add_command(struct ranking *ranking, size_t max_commands, const char *comm)
{
    struct command *command = memory_new(struct command);

    if (ranking->commands.count >= max_commands + MAX_CANDIDATES)
        rank(ranking, max_commands);
    snprintf(command->total.comm, sizeof command->total.comm, "%s", comm);
    command->has_series = ranking->series < max_commands;
    ranking->series += command->has_series;
    array_push(&ranking->commands, command);
    map_put(&ranking->by_hash, hash_of(comm), command);
    return command;
}

/* Adds to the command's weight, and gives the series that its time belongs to. */
static struct command_total *weigh(struct ranking *ranking, size_t max_commands, const char *comm,
                                   uint64_t weight_ns, int64_t now_ns)
{
    rank_if_due(ranking, max_commands, now_ns);

    struct command *command = map_get(&ranking->by_hash, hash_of(comm));
    /* Prometheus takes an empty label for no label at all. */
    if (!command && weight_ns && comm[0] && strcmp(comm, OTHER_COMMANDS) != 0 &&
        strlen(comm) < sizeof command->total.comm)
        command = add_command(ranking, max_commands, comm);
    if (command)
        command->weight_ns += (double)weight_ns;
    return command && command->has_series ? &command->total : &ranking->other;
}

void live_counters_add(struct live_counters *live_counters, const struct counted_sample *sample)
{
    LOCK_SCOPE(&live_counters->lock);
    struct command_total *command = weigh(&live_counters->runners, live_counters->max_commands,
                                          sample->comm, sample->weight_ns, sample->time_ns);

    *(sample->in_kernel ? &command->kernel_ns : &command->user_ns) += sample->weight_ns;
    *(sample->in_kernel ? &live_counters->totals.all.kernel_ns
                        : &live_counters->totals.all.user_ns) += sample->weight_ns;
    live_counters->totals.samples++;
    live_counters->totals.by_cut[sample->cut]++;
}

void live_counters_add_wait(struct live_counters *live_counters, const char *comm, enum cause cause,
                            uint64_t waited_ns, int64_t now_ns)
{
    if (cause == CAUSE_CPU)
        return;

    LOCK_SCOPE(&live_counters->lock);
    bool counts = cause != CAUSE_IDLE && waited_ns >= COUNTED_WAIT_NS;

    weigh(&live_counters->waiters, live_counters->max_commands, comm, counts ? waited_ns : 0,
          now_ns)
        ->waited_ns[cause] += waited_ns;
    live_counters->totals.all.waited_ns[cause] += waited_ns;
}

void live_counters_set_counters(struct live_counters *live_counters,
                                const uint64_t values[COUNTER_COUNT])
{
    LOCK_SCOPE(&live_counters->lock);

    memcpy(live_counters->totals.counters, values, sizeof live_counters->totals.counters);
}

void live_counters_set_max_commands(struct live_counters *live_counters, size_t max_commands)
{
    LOCK_SCOPE(&live_counters->lock);

    live_counters->max_commands = max_commands;
    rank(&live_counters->runners, max_commands);
    rank(&live_counters->waiters, max_commands);
}

static void list_series(const struct ranking *ranking, command_totals *list)
{
    array_push(list, ranking->other);
    array_each (command, &ranking->commands) {
        if ((*command)->has_series)
            array_push(list, (*command)->total);
    }
}

void live_counters_read(struct live_counters *live_counters, struct totals *totals)
{
    LOCK_SCOPE(&live_counters->lock);

    *totals = live_counters->totals;
    list_series(&live_counters->runners, &totals->commands);
    list_series(&live_counters->waiters, &totals->waiters);
}

void totals_deinit(struct totals *totals)
{
    array_deinit(&totals->commands);
    array_deinit(&totals->waiters);
}
