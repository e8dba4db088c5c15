#include "record/tally.h"

#include <math.h>
#include <stdio.h>
#include <xxhash.h>

#include "base/map.h"
#include "base/thread.h"

#define HALF_LIFE_NS (300 * NS_PER_S)
#define RANKING_INTERVAL_NS NS_PER_S
#define COUNTED_WAIT_NS (2 * NS_PER_MS) /* less than the shortest time between passes */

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

struct tally {
    pthread_mutex_t lock;
    size_t max_commands;
    struct totals totals; /* without its lists */
    struct ranking runners, waiters;
};

static uint64_t hash_of(const char *comm)
{
    return XXH3_64bits(comm, strlen(comm));
}

struct tally *tally_create(size_t max_commands)
{
    struct tally *tally = memory_new(struct tally);

    *tally = (struct tally){.lock = PTHREAD_MUTEX_INITIALIZER,
                            .max_commands = max_commands,
                            .totals.all.comm = TALLY_OTHER,
                            .runners.other.comm = TALLY_OTHER,
                            .waiters.other.comm = TALLY_OTHER};
    return tally;
}

static void ranking_deinit(struct ranking *ranking)
{
    array_each (command, &ranking->commands)
        memory_free(*command);
    array_deinit(&ranking->commands);
    map_deinit(&ranking->by_hash);
}

void tally_destroy(struct tally *tally)
{
    ranking_deinit(&tally->runners);
    ranking_deinit(&tally->waiters);
    memory_free(tally);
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
    if (!command && weight_ns && comm[0] && strcmp(comm, TALLY_OTHER) != 0 &&
        strlen(comm) < sizeof command->total.comm)
        command = add_command(ranking, max_commands, comm);
    if (command)
        command->weight_ns += (double)weight_ns;
    return command && command->has_series ? &command->total : &ranking->other;
}

void tally_add(struct tally *tally, const struct tallied_sample *sample)
{
    LOCK_SCOPE(&tally->lock);
    struct command_total *command = weigh(&tally->runners, tally->max_commands, sample->comm,
                                          sample->weight_ns, sample->time_ns);

    *(sample->in_kernel ? &command->kernel_ns : &command->user_ns) += sample->weight_ns;
    *(sample->in_kernel ? &tally->totals.all.kernel_ns : &tally->totals.all.user_ns) +=
        sample->weight_ns;
    tally->totals.samples++;
    tally->totals.by_cut[sample->cut]++;
}

void tally_add_wait(struct tally *tally, const char *comm, enum cause cause, uint64_t waited_ns,
                    int64_t now_ns)
{
    if (cause == CAUSE_CPU)
        return;

    LOCK_SCOPE(&tally->lock);
    bool counts = cause != CAUSE_IDLE && waited_ns >= COUNTED_WAIT_NS;

    weigh(&tally->waiters, tally->max_commands, comm, counts ? waited_ns : 0, now_ns)
        ->waited_ns[cause] += waited_ns;
    tally->totals.all.waited_ns[cause] += waited_ns;
}

void tally_set_counters(struct tally *tally, const uint64_t values[COUNTER_COUNT])
{
    LOCK_SCOPE(&tally->lock);

    memcpy(tally->totals.counters, values, sizeof tally->totals.counters);
}

void tally_set_max_commands(struct tally *tally, size_t max_commands)
{
    LOCK_SCOPE(&tally->lock);

    tally->max_commands = max_commands;
    rank(&tally->runners, max_commands);
    rank(&tally->waiters, max_commands);
}

static void list_series(const struct ranking *ranking, command_totals *list)
{
    array_push(list, ranking->other);
    array_each (command, &ranking->commands) {
        if ((*command)->has_series)
            array_push(list, (*command)->total);
    }
}

void tally_read(struct tally *tally, struct totals *totals)
{
    LOCK_SCOPE(&tally->lock);

    *totals = tally->totals;
    list_series(&tally->runners, &totals->commands);
    list_series(&tally->waiters, &totals->waiters);
}

void totals_deinit(struct totals *totals)
{
    array_deinit(&totals->commands);
    array_deinit(&totals->waiters);
}
