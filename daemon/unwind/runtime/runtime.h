/* A language runtime, as the unwinder sees it. Each is one file, and takes part where it needs to:
 * it may step over frames that have no unwind rules, put its own frames among the native ones, and
 * have the BPF programs read more at each sample. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "unwind/cfi_cache.h"
#include "unwind/unwind.h"

struct runtime_world {
    struct processes *processes;
    struct timed_calls *timed_calls;
    int proc_fd;
    struct unwinder_sink sink;
};

struct position {
    struct machine machine;
    bool is_return;   /* the pc is a return address, not where the thread was interrupted */
    bool is_doubtful; /* and may not be the one that the call left */
    unsigned inferences;

    /* How it was reached, if by a frame pointer. */
    enum {
        CHAIN_NONE,
        CHAIN_KEPT,   /* by code that is known to keep one */
        CHAIN_ASSUMED /* by code that may not: its native caller must bear that out */
    } chain;
};

/* The walk in progress. */
struct walk {
    const struct unwind_input *input;
    struct cfi_cache *cfi_cache;
    enum cut cut; /* once it has ended */
    size_t depth;
    struct unwound_frame frames[UNWIND_MAX_DEPTH];

    size_t runtime_frame_count;
    struct runtime_frame runtime_frames[UNWIND_MAX_DEPTH];
};

enum runtime_step {
    RUNTIME_PASSES, /* the frame is not its own */
    RUNTIME_STEPPED,
    RUNTIME_ENDED,
};

/* Any function but the first two may be NULL. */
struct runtime {
    void *(*create)(const struct runtime_world *world);
    void (*destroy)(void *self);

    /* Offered each frame that is in no file, or in a file that holds a runtime. The frame has been
     * located, and is the walk's last. It moves the position to the caller, or sets the walk's cut.
     */
    enum runtime_step (*step)(void *self, struct walk *walk, struct position *position);

    /* After a walk that had such a frame. */
    void (*finish)(void *self, struct walk *walk);

    /* Looks at a process that has just executed what may be this runtime. Returns whether it was.
     */
    bool (*attach)(void *self, struct process *process, const struct task_ref *task_ref);

    /* After each drain. */
    void (*update)(void *self, struct files_time time, bool is_awaited);
};

extern const struct runtime runtime_go, runtime_jit, runtime_python;

static inline const struct host *runtime_host_of(const struct unwound_frame *frame,
                                                 enum host_kind kind)
{
    const struct object *object = frame->location.object;

    return object && object->host && object->host->kind == kind ? object->host : NULL;
}

static inline enum runtime_step runtime_end(struct walk *walk, enum cut cut)
{
    walk->cut = cut;
    return RUNTIME_ENDED;
}

/* NULL unless the sample has one of that kind. */
static inline const struct runtime_report *runtime_report_of(const struct walk *walk,
                                                             enum runtime_kind kind)
{
    return walk->input->report && walk->input->report->kind == kind ? walk->input->report : NULL;
}

/* Hands a program's config to the capture. */
static inline void runtime_set_config(const struct runtime_world *world,
                                      const struct task_ref *task_ref, struct runtime_config config)
{
    config.start_ns = task_ref->start_ns;
    config.exec_count = task_ref->exec_count;
    if (task_ref->exec_count)
        world->sink.set_config(world->sink.context, task_ref->pid, &config);
}
