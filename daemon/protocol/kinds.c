#include "protocol/kinds.h"

#include <string.h>

static const char *const names[PROFILE_KIND_COUNT] = {
    [PROFILE_CPU] = "cpu",
    [PROFILE_WALL] = "wall",
    [PROFILE_CYCLES] = "cycles",
    [PROFILE_INSTRUCTIONS] = "instructions",
    [PROFILE_CACHE_MISSES] = "cache-misses",
    [PROFILE_PAGE_FAULTS] = "page-faults",
    [PROFILE_CONTEXT_SWITCHES] = "context-switches",
};

const char *kind_name(enum profile_kind kind)
{
    return names[kind];
}

const char *kind_unit(enum profile_kind kind)
{
    return kind_is_time(kind) ? "nanoseconds" : "events";
}

enum profile_kind kind_named(const char *name)
{
    for (enum profile_kind kind = 0; kind < PROFILE_KIND_COUNT; kind++) {
        if (strcmp(names[kind], name) == 0)
            return kind;
    }
    return PROFILE_CPU;
}
