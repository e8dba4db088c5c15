/* What the files of this folder share: each thread's last known state, and the scan under way. */
#pragma once

#include "base/map.h"
#include "record/waits/activities.h"
#include "record/waits/rules.h"
#include "record/waits/threads.h"
#include "record/waits/time_split.h"

struct wait {
    uint32_t labels, stack; /* no labels if none has been seen */
    int64_t since_ns, seen_ns;
    enum lock_source trusted; /* if the lock is from that, it is the one that is waited for */
    struct lock_state lock;
    bool is_shared;            /* the lock's futex is one that other processes may have too */
    bool is_lasting;           /* the scan before saw it at this place, with this owner */
    uint32_t peer, peer_count; /* a thread of a process that has its socket's other end */
    struct blocker by;
    uint64_t unblamed_ns;
};

struct sampled_stack {
    int64_t time_ns;
    uint32_t stack;
};

struct thread {
    uint64_t scan;         /* the last that saw it */
    uint64_t sampled_scan; /* the last before its latest CPU sample */
    uint64_t settled_scan; /* while it is idle and still: the last that has been charged */
    uint32_t pid, tid;
    uint32_t labels; /* who it is */
    uint32_t pid_namespace, inner_tid, kernel_tid, cpu;
    bool is_only_thread;
    bool is_unmoved; /* it has slept since the scan before */

    struct look look; /* with no time, if only CPU samples know of it */
    int64_t born_ns;
    int64_t unsettled_ns;
    uint64_t switches;
    struct wait wait;

    struct sampled_stack running;
    uint64_t on_stack_ns; /* what has been charged to it since it was seen */
    uint64_t sampled_ns;  /* by CPU samples, since the last look */

    /* Its last CPU sample in which it held a contended lock. */
    struct sampled_stack holding;
    uint32_t held_word; /* the low half of the address */
    uint32_t token;     /* by which a runtime's lock has called it */

    struct activities activities;
};

struct charge {
    uint32_t labels, stack;
    struct amount amount;
    uint32_t tid;
    struct drawn drawn;
    bool is_of_wait; /* the one that its thread is in now */
    struct blocker by;
};

struct scan {
    struct threads_options options;
    struct dictionary *dictionary;
    struct map by_tid;
    uint64_t number;
    int64_t time_ns, previous_ns;
    uint64_t recorded_number; /* of the last scan that is in the bucket */
    int64_t recorded_ns;
    ARRAY(struct charge) charges;
};

static inline struct thread *scan_thread(const struct scan *scan, uint32_t tid)
{
    return map_get(&scan->by_tid, tid);
}

static inline enum cause scan_cause_of(const struct scan *scan, uint32_t labels)
{
    return dictionary_labels(scan->dictionary, labels)->of[LABEL_CAUSE];
}

/* Whether what was seen then may stand for this scan's time. No answer may show code that did not
 * run in it, and the least that one covers is a bucket. */
static inline bool scan_is_near(const struct scan *scan, int64_t time_ns)
{
    return time_ns >= scan->previous_ns ||
           time_ns >= bucket_writer_opened_ns(scan->options.bucket_writer);
}

static inline uint32_t scan_recent_stack(const struct scan *scan, struct sampled_stack sampled)
{
    return scan_is_near(scan, sampled.time_ns) ? sampled.stack : 0;
}
