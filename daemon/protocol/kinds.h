/* What a profile can measure: time, or events that a burst sampled. */
#pragma once

#include <stdbool.h>

#define KIND_EVENT_NAMES "cycles|instructions|cache-misses|page-faults|context-switches"

enum profile_kind {
    PROFILE_CPU,
    PROFILE_WALL,
    PROFILE_CYCLES,
    PROFILE_INSTRUCTIONS,
    PROFILE_CACHE_MISSES,
    PROFILE_PAGE_FAULTS,
    PROFILE_CONTEXT_SWITCHES,
    PROFILE_KIND_COUNT
};

static inline bool kind_is_time(enum profile_kind kind)
{
    return kind <= PROFILE_WALL;
}

const char *kind_name(enum profile_kind kind);

/* Of the weight. */
const char *kind_unit(enum profile_kind kind);

/* Any other name is CPU time. */
enum profile_kind kind_named(const char *name);
