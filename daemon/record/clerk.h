/* Writes a thread, as it was seen at one instant, in a dictionary's words: it is labelled, and its
 * stack is unwound and named. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "capture/event.h"
#include "process/cgroups.h"
#include "record/namer.h"

struct clerk {
    int proc_fd;
    uint64_t boot;
    const char *host;
    struct cgroups *cgroups;
    struct dictionary *dictionary;
    struct processes *processes;
    struct unwinder *unwinder;
    struct namer namer;
};

struct entry {
    uint32_t labels;
    uint32_t stack; /* 0 if none was asked for */
    enum cut cut;
};

/* `sample` is the event's. */
struct entry clerk_enter(struct clerk *clerk, const struct event *event,
                         const struct sample_event *sample, bool with_stack);
