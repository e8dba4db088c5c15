#include "record/tally.h"

#include <stdio.h>
#include <xxhash.h>

#include "base/map.h"
#include "base/thread.h"

#define GIVE_UP_AFTER_NS (3600 * NS_PER_S)
#define SEARCH_INTERVAL_NS (10 * NS_PER_S)

struct tally {
    pthread_mutex_t lock;
    struct totals totals; /* `commands` has all its room from the start, so it never moves */
    struct map by_hash;
    int64_t next_search_ns;
};

static uint64_t hash_of(const char *comm)
{
    return XXH3_64bits(comm, strlen(comm));
}

static struct command_total *assign(struct tally *tally, struct command_total *place,
                                    const char *comm)
{
    *place = (struct command_total){0};
    snprintf(place->comm, sizeof place->comm, "%s", comm);
    map_put(&tally->by_hash, hash_of(place->comm), place);
    return place;
}

struct tally *tally_create(size_t max_commands)
{
    struct tally *tally = memory_new(struct tally);

    pthread_mutex_init(&tally->lock, NULL);
    tally->totals.commands.capacity = max_commands + 1;
    tally->totals.commands.at = memory_alloc(max_commands + 1, sizeof(struct command_total));
    assign(tally, &tally->totals.commands.at[tally->totals.commands.count++], TALLY_OTHER);
    return tally;
}

void tally_destroy(struct tally *tally)
{
    array_deinit(&tally->totals.commands);
    map_deinit(&tally->by_hash);
    free(tally);
}

static struct command_total *find_place(struct tally *tally, const char *comm, int64_t now_ns)
{
    typeof(tally->totals.commands) *commands = &tally->totals.commands;
    struct command_total *known = map_get(&tally->by_hash, hash_of(comm));

    if (known)
        return known;
    /* Prometheus takes an empty label for no label at all. */
    if (!comm[0])
        return commands->at;
    if (commands->count < commands->capacity)
        return assign(tally, &commands->at[commands->count++], comm);

    if (now_ns >= tally->next_search_ns) {
        for (size_t i = 1; i < commands->count; i++) {
            if (now_ns - commands->at[i].seen_ns > GIVE_UP_AFTER_NS) {
                map_remove(&tally->by_hash, hash_of(commands->at[i].comm));
                return assign(tally, &commands->at[i], comm);
            }
        }
        tally->next_search_ns = now_ns + SEARCH_INTERVAL_NS;
    }
    return commands->at;
}

void tally_add(struct tally *tally, const struct tallied_sample *sample)
{
    LOCK_SCOPE(&tally->lock);
    struct command_total *command = find_place(tally, sample->comm, sample->time_ns);

    *(sample->in_kernel ? &command->kernel_ns : &command->user_ns) += sample->weight_ns;
    command->seen_ns = sample->time_ns;
    tally->totals.samples++;
    tally->totals.by_cut[sample->cut]++;
}

void tally_set_counters(struct tally *tally, const uint64_t values[COUNTER_COUNT])
{
    LOCK_SCOPE(&tally->lock);

    memcpy(tally->totals.counters, values, sizeof tally->totals.counters);
}

void tally_read(struct tally *tally, struct totals *totals)
{
    LOCK_SCOPE(&tally->lock);

    *totals = tally->totals;
    totals->commands.capacity = totals->commands.count;
    totals->commands.at = memory_copy(totals->commands.at, array_size_bytes(&totals->commands));
}
