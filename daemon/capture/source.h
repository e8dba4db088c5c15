/* What can set off a sample. All but the first run only during a burst. */
#pragma once

enum sample_source {
    SOURCE_CLOCK,
    SOURCE_FAST_CLOCK,
    SOURCE_CYCLES,
    SOURCE_INSTRUCTIONS,
    SOURCE_CACHE_MISSES,
    SOURCE_PAGE_FAULTS,
    SOURCE_CONTEXT_SWITCHES,
    SOURCE_COUNT
};

/* A tick that comes later than this many periods was held up by a suspend or a stopped VM. */
#define SOURCE_MAX_WEIGHT_PERIODS 4
