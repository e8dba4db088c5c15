/* What a thread's time can go to. */
#pragma once

/* The numbers are stored, so new causes go at the end. */
enum cause {
    CAUSE_CPU,
    CAUSE_RUNQUEUE,
    CAUSE_DISK,
    CAUSE_MEMORY,
    CAUSE_LOCK,
    CAUSE_PIPE,
    CAUSE_NETWORK,
    CAUSE_CHILD,
    CAUSE_SLEEP,
    CAUSE_IDLE,
    CAUSE_OTHER,
    CAUSE_COUNT,
};

const char *cause_name(unsigned cause);
