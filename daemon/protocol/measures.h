/* What the kernel itself accounts to a thread. Profiles are checked against it. */
#pragma once

/* The numbers are stored, so new measures go at the end. */
enum measure {
    MEASURE_RUN_NS,    /* exact */
    MEASURE_USER_NS,   /* these two are counted in scheduler ticks, */
    MEASURE_SYSTEM_NS, /* and only tell how to divide the first */
    MEASURE_SLEEPS,
    MEASURE_PREEMPTIONS,
    MEASURE_MINOR_FAULTS,
    MEASURE_MAJOR_FAULTS,
    MEASURE_COUNT
};
