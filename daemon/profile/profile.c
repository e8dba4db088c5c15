#include "profile/profile.h"

#include <string.h>

const struct profile_kind_info profile_kinds[PROFILE_KIND_COUNT] = {
    [PROFILE_CPU] = {"cpu", "nanoseconds"},
    [PROFILE_WALL] = {"wall", "nanoseconds"},
};

const struct counter_info counters[COUNTER_COUNT] = {
    [COUNTER_LOST_RING] = {"ring_full", "samples that came faster than profd read them", true},
    [COUNTER_LOST_STORE] = {"store_full", "samples that the database could not take", true},
    [COUNTER_LOST_MAPPINGS] = {"mapping_events", "fork, exec and mmap events that were missed"},
    [COUNTER_PASSES_NS] = {"passes_ns", "the time that the wall profile accounts for"},
    [COUNTER_RUNQUEUE_NS] = {"runqueue_ns", "threads in scope waiting for a CPU, summed"},
    [COUNTER_STEAL_NS] = {"steal_ns", "taken by a hypervisor, summed over CPUs"},
    [COUNTER_THROTTLED_NS] = {"throttled_ns", "held back by quotas, summed over cgroups and CPUs"},
    [COUNTER_PRESSURE_KNOWN_NS] = {"pressure_known_ns",
                                   "the time that the next three are parts of"},
    [COUNTER_CPU_PRESSURE_NS] = {"cpu_pressure_ns", "some task was stalled for a CPU"},
    [COUNTER_IO_PRESSURE_NS] = {"io_pressure_ns", "some task was stalled on I/O"},
    [COUNTER_MEMORY_PRESSURE_NS] = {"memory_pressure_ns", "some task was stalled on memory"},
};

bool profile_kind_named(const char *name, enum profile_kind *kind)
{
    for (*kind = 0; *kind < PROFILE_KIND_COUNT; ++*kind) {
        if (strcmp(profile_kinds[*kind].name, name) == 0)
            return true;
    }
    return false;
}

void profile_init(struct profile *profile)
{
    *profile = (struct profile){.rows = TABLE_BY_KEY(struct row)};
}

void profile_deinit(struct profile *profile)
{
    table_clear(&profile->rows);
}

void profile_add(struct profile *profile, uint32_t labels, uint32_t stack, struct amount amount)
{
    struct row wanted = {.key = {labels, stack}};
    struct row *row = table_ensure(&profile->rows, &wanted.key);

    amount_add(&row->amount, amount);
    amount_add(&profile->total, amount);
}

void bucket_init(struct bucket *bucket, struct span span)
{
    *bucket = (struct bucket){.span = span};
    for (size_t kind = 0; kind < PROFILE_KIND_COUNT; kind++)
        profile_init(&bucket->profiles[kind]);
}

void bucket_deinit(struct bucket *bucket)
{
    for (size_t kind = 0; kind < PROFILE_KIND_COUNT; kind++)
        profile_deinit(&bucket->profiles[kind]);
}

uint64_t counters_lost_samples(const uint64_t values[COUNTER_COUNT])
{
    uint64_t lost = 0;

    for (size_t counter = 0; counter < COUNTER_COUNT; counter++)
        lost += counters[counter].counts_lost_samples ? values[counter] : 0;
    return lost;
}
