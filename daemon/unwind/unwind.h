/* Turns a thread's registers and a copy of its stack into frames. A caller is never invented: where
 * the evidence ends, the walk stops and says why. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "arch/arch.h"
#include "base/runtime_config.h"
#include "process/processes.h"
#include "protocol/cuts.h"

enum {
    UNWIND_MAX_DEPTH = 2048
};

struct unwind_input {
    struct process *process;
    const struct task_ref *task_ref;
    const uint64_t *registers;
    uint32_t unknown_registers; /* a bit for each */
    struct stack_copy stack;
    bool stack_goes_on;  /* above the copy */
    uint64_t initial_sp; /* with which the program started */
    enum cut leaf_only;  /* a reason, known beforehand, not to go past the leaf */

    uint32_t uid;
    const uint8_t *code; /* from the pc on */
    size_t code_bytes;
    const struct runtime_report *report; /* may be NULL */
};

/* A frame that a runtime names itself. */
struct runtime_frame {
    uint32_t code_kind;
    uint64_t key;         /* the same only for frames that read the same */
    const char *function; /* NULL if it is not known */
    const char *object;
    const char *file; /* may be NULL */
    uint32_t line;

    /* For one that may get its name later. */
    const char *identity;
    uint64_t address;
};

struct unwound_frame {
    struct location location; /* for a caller, of the last byte of its call */
    bool inferred;
    uint64_t pc, sp;                           /* the first is the location, in the process */
    const struct runtime_frame *runtime_frame; /* if not NULL, instead of the location */
};

struct unwound {
    const struct unwound_frame *frames; /* leaf first; valid until the next walk or event */
    size_t depth;
    enum cut cut;
};

struct unwinder;

struct unwinder_sink {
    /* From now on, that process's samples should come with a report. */
    void (*set_config)(void *context, uint32_t pid, const struct runtime_config *config);

    /* Gives all the names that there now are for frames of that identity. */
    bool (*name_late)(void *context, const char *identity, const char *object,
                      const struct runtime_frame *frames, size_t count);
    void *context;
};

struct walk_hooks;

/* `runtimes` ends with NULL. */
struct unwinder *unwinder_create(struct processes *processes, int proc_fd,
                                 struct unwinder_sink sink,
                                 const struct walk_hooks *const *runtimes);
void unwinder_destroy(struct unwinder *unwinder);

struct unwound unwinder_walk(struct unwinder *unwinder, const struct unwind_input *input);

/* For a process that has just executed a program. Returns whether it is now known to be a runtime.
 */
bool unwinder_attach(struct unwinder *unwinder, struct process *process,
                     const struct task_ref *task_ref);

/* To be called after each drain. `is_awaited` says that a query is waiting. */
void unwinder_update(struct unwinder *unwinder, bool is_awaited);
