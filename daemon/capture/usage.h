/* A reading of a thread's own accounting. BPF programs fill it in, and events carry it as it is. */
#pragma once

#include <linux/types.h>

#include "protocol/measures.h"

struct thread_usage {
    __u64 thread; /* tells it from all others that exist; 0 if there is no reading */
    __u64 born_ns;
    __u64 since_birth[MEASURE_COUNT];
};
