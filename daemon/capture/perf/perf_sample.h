/* The samples that perf itself takes: what to ask for, and how to read them. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>

#include "arch/arch.h"
#include "base/cursor.h"
#include "capture/event.h"

enum {
    /* A record's size has 16 bits. The kernel sets so much aside, however little it copies. */
    PERF_SAMPLE_BYTES = 65528,
    /* The header, the thread and the time. */
    PERF_SAMPLE_HEAD_BYTES = 24,
};

struct perf_event_attr perf_sample_attributes(void);

struct perf_sample {
    struct event event; /* points into the record, and to `registers` */
    uint64_t event_id;  /* an inherited event has that of the one that profd opened */
    uint64_t registers[REGISTER_COUNT];
};

int64_t perf_sample_time_ns(struct cursor head);

/* The record must be aligned. The weight is the period, and of who it was, only the ids are set. */
bool perf_sample_read(struct cursor record, struct perf_sample *sample);
