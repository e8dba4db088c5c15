/* Threads for whatever would hold up the event loop. They are shared fairly between users. */
#pragma once

#include <event2/event.h>
#include <stdint.h>
#include <sys/queue.h>

#include "base/error.h"
#include "base/memory_budget.h"

/* The first member of the caller's own struct. */
struct job {
    void (*run)(struct job *job);    /* on a worker */
    void (*finish)(struct job *job); /* then on the loop; at shutdown, even if it never ran */
    uint32_t uid;                    /* whose it is */
    TAILQ_ENTRY(job) link;
};

struct workers;

struct workers_options {
    const char *name;
    size_t threads;               /* two at least */
    struct memory_budget *budget; /* of their jobs; may be NULL */
};

/* They take jobs at once, and run them once they are started. */
struct workers *workers_create(struct event_base *loop, struct workers_options options);
void workers_start(struct workers *workers);

/* Waits for the jobs that are running. The others stay for the next start. */
void workers_stop(struct workers *workers);

/* Finishes all jobs that are left. */
void workers_destroy(struct workers *workers);

/* Leaves the job to the caller if too many are waiting. */
MUST_CHECK struct error *workers_submit(struct workers *workers, struct job *job);
