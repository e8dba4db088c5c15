/* Threads for whatever would hold up the event loop. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>
#include <sys/queue.h>

/* The first member of the caller's own struct. */
struct job {
    void (*run)(struct job *job);    /* on a worker */
    void (*finish)(struct job *job); /* then on the loop; at shutdown, even if it never ran */
    STAILQ_ENTRY(job) link;
};

struct workers;

struct workers *workers_create(struct event_base *loop);

/* Waits for the jobs that are running, and finishes all that are left. */
void workers_destroy(struct workers *workers);

/* Returns false, and leaves the job to the caller, if too many are waiting. */
bool workers_submit(struct workers *workers, struct job *job);
