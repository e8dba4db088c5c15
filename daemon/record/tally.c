#include "record/tally.h"

#include <stdio.h>
#include <xxhash.h>

#include "base/map.h"
#include "base/thread.h"

#define GIVE_UP_AFTER_NS (3600 * NS_PER_S)
#define SEARCH_INTERVAL_NS (10 * NS_PER_S)

#define EARNS_PLACE_NS (2 * NS_PER_MS) /* less than the shortest time between passes */

struct places {
    command_totals *list; /* has all its room from the start, so it never moves */
    struct map by_hash;
    int64_t next_search_ns;
};

struct tally {
    pthread_mutex_t lock;
    struct totals totals;
    struct places commands, waiters;
};

static uint64_t hash_of(const char *comm)
{
    return XXH3_64bits(comm, strlen(comm));
}

static struct command_total *assign(struct places *places, struct command_total *place,
                                    const char *comm)
{
    *place = (struct command_total){0};
    snprintf(place->comm, sizeof place->comm, "%s", comm);
    map_put(&places->by_hash, hash_of(place->comm), place);
    return place;
}

static void init_places(struct places *places, command_totals *list, size_t max_commands)
{
    *list = (command_totals){memory_alloc(max_commands + 1, sizeof *list->at), 1, max_commands + 1};
    places->list = list;
    assign(places, list->at, TALLY_OTHER);
}

struct tally *tally_create(size_t max_commands)
{
    struct tally *tally = memory_new(struct tally);

    pthread_mutex_init(&tally->lock, NULL);
    init_places(&tally->commands, &tally->totals.commands, max_commands);
    init_places(&tally->waiters, &tally->totals.waiters, max_commands);
    return tally;
}

void tally_destroy(struct tally *tally)
{
    totals_deinit(&tally->totals);
    map_deinit(&tally->commands.by_hash);
    map_deinit(&tally->waiters.by_hash);
    free(tally);
}

static struct command_total *find_place(struct places *places, const char *comm, bool earns_place,
                                        int64_t now_ns)
{
    command_totals *commands = places->list;
    struct command_total *known = map_get(&places->by_hash, hash_of(comm));

    if (known)
        return known;
    /* Prometheus takes an empty label for no label at all. */
    if (!earns_place || !comm[0])
        return commands->at;
    if (commands->count < commands->capacity)
        return assign(places, &commands->at[commands->count++], comm);

    if (now_ns >= places->next_search_ns) {
        for (size_t i = 1; i < commands->count; i++) {
            if (now_ns - commands->at[i].seen_ns > GIVE_UP_AFTER_NS) {
                map_remove(&places->by_hash, hash_of(commands->at[i].comm));
                return assign(places, &commands->at[i], comm);
            }
        }
        places->next_search_ns = now_ns + SEARCH_INTERVAL_NS;
    }
    return commands->at;
}

void tally_add(struct tally *tally, const struct tallied_sample *sample)
{
    LOCK_SCOPE(&tally->lock);
    struct command_total *command =
        find_place(&tally->commands, sample->comm, true, sample->time_ns);

    *(sample->in_kernel ? &command->kernel_ns : &command->user_ns) += sample->weight_ns;
    command->seen_ns = sample->time_ns;
    tally->totals.samples++;
    tally->totals.by_cut[sample->cut]++;
}

void tally_add_wait(struct tally *tally, const char *comm, enum cause cause, uint64_t waited_ns,
                    int64_t now_ns)
{
    if (cause == CAUSE_CPU)
        return;

    LOCK_SCOPE(&tally->lock);
    bool earns_place = cause != CAUSE_IDLE && waited_ns >= EARNS_PLACE_NS;
    struct command_total *waiter = find_place(&tally->waiters, comm, earns_place, now_ns);

    waiter->waited_ns[cause] += waited_ns;
    if (earns_place)
        waiter->seen_ns = now_ns;
}

void tally_set_counters(struct tally *tally, const uint64_t values[COUNTER_COUNT])
{
    LOCK_SCOPE(&tally->lock);

    memcpy(tally->totals.counters, values, sizeof tally->totals.counters);
}

static void copy_list(command_totals *list)
{
    list->capacity = list->count;
    list->at = memory_copy(list->at, array_size_bytes(list));
}

void tally_read(struct tally *tally, struct totals *totals)
{
    LOCK_SCOPE(&tally->lock);

    *totals = tally->totals;
    copy_list(&totals->commands);
    copy_list(&totals->waiters);
}

void totals_deinit(struct totals *totals)
{
    array_deinit(&totals->commands);
    array_deinit(&totals->waiters);
}
