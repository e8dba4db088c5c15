/* What the files of this folder share: what is known of each process that has been seen to run. */
#pragma once

#include <sys/param.h>
#include <unistd.h>

#include "process/footprint.h"
#include "record/processes/tracker.h"

/* The memory of a process or a cgroup. */
struct memory_record {
    struct footprint latest, written;
    int64_t written_period; /* of the clock; a new one gets a row even if nothing has changed */
    int64_t read_ns;
    bool has_new_labels; /* since the last row */
};

/* A series of new highs in anonymous memory. */
struct growth {
    uint64_t base_kib, high_kib;
    int64_t since_ns, high_ns;
    uint32_t rises;
    uint64_t step_bytes; /* 0 unless it is being sampled */
};

struct tracked_process {
    struct task_ref seen; /* as of its latest sample */
    int64_t born_ns;
    uint32_t labels;
    uint32_t cpu_samples, sightings;
    bool is_announced; /* its start is an event, or came before profd's */
    bool has_run;      /* these two are since its memory was read */
    uint64_t faults;

    int64_t missing_ns; /* when it was found to be gone, or 0 */
    int64_t ended_ns;   /* after that it stays a moment, so that late news of it is ignored */

    struct crash {
        uint32_t labels, stack, signal;
    } crash;

    struct memory_record memory;
    int64_t rest_ns; /* between readings, while it runs */
    struct memory_cgroup *cgroup;
    int64_t placed_ns; /* when that was looked up */
    struct growth growth;
};

/* The time between two stored figures, and so the unit in which lives are judged. */
static inline int64_t tracker_unit_ns(const struct tracker_options *options)
{
    return MIN(options->bucket_writer->options.bucket_ms * NS_PER_MS, 5 * NS_PER_S);
}

/* Gives 0 for the count that stands for no limit. */
static inline uint64_t tracker_kib_of(uint64_t pages)
{
    return pages >> 40 ? 0 : pages * (uint64_t)getpagesize() / KIB;
}

/* Without its thread. */
static inline struct labels tracked_labels(const struct dictionary *dictionary, uint32_t id)
{
    const struct labels *of_thread = dictionary_labels(dictionary, id);
    struct labels labels = labels_of_service(of_thread);

    labels.of[LABEL_TASK] = of_thread->of[LABEL_TASK];
    labels.of[LABEL_THREAD] = of_thread->of[LABEL_COMM];
    return labels;
}
