/* What the kernel reports, as plain structs. Times are monotonic, and pids are as profd's own
 * namespace sees them. An event, and all it points to, lasts only while it is being handled. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "arch/arch.h"
#include "base/runtime_config.h"
#include "capture/sample.h"

struct cgroup_id {
    uint64_t hierarchy; /* as in /proc/PID/cgroup; 0 is cgroup v2 */
    uint64_t inode;     /* 0 for the root */
};

enum user_state {
    USER_NONE, /* a kernel thread, or a process inside execve or exit */
    USER_COPIED,
    USER_COPIED_IN_PART, /* the stack goes on above the copy */
    USER_SKIPPED,        /* there was no room for the stack */
    USER_32_BIT,
    USER_HIDDEN, /* profd may not read it */
};

struct sample_event {
    enum sample_source source;
    uint64_t weight; /* a clock's is the time since its last tick on this CPU */
    bool muted;      /* the fast clock has been leaving this thread out */

    uint32_t cpu; /* that it was last on */
    uint64_t lock_readings[SAMPLE_LOCK_READINGS];

    uint32_t tid;
    uint32_t uid;
    uint64_t start_ns;   /* of the process */
    uint32_t exec_count; /* 0 if /proc is the source, and then the start is rough too */
    bool privileged;
    const char *comm;
    const char *thread;
    struct cgroup_id cgroup;
    const char *cgroup_path; /* if not NULL, instead of the id */
    struct thread_usage usage;
    struct process_end end; /* in a thread's exit */

    bool in_syscall;
    uint32_t syscall;
    const uint64_t *kernel_frames; /* leaf first; none if the CPU was in user mode */
    size_t kernel_depth;
    uint64_t kernel_link;     /* the link register at a tick in the kernel, if there is one; or 0 */
    const char *kernel_names; /* if not NULL, instead of the frames: one name a line */

    enum user_state user;
    const uint64_t *registers;  /* by DWARF number */
    uint64_t unknown_registers; /* a bit for each */
    uint64_t initial_sp;        /* the stack pointer with which the program started */
    uint64_t stack_address;
    const uint8_t *stack; /* pages that were not in memory read as zeros */
    size_t stack_bytes;
    struct stack_copy interrupted_stack; /* of a thread that is on its signal stack */
    const uint8_t *code;                 /* from the pc on */
    size_t code_bytes;
    const struct runtime_report *report; /* NULL unless its process has a runtime config */
};

enum target_kind {
    TARGET_NONE,
    TARGET_FILE,
    TARGET_PIPE,
    TARGET_SOCKET,
    TARGET_CONNECTION /* over IP */,
    TARGET_DEVICE,
    TARGET_FUTEX
};

enum iowait {
    IOWAIT_NO,
    IOWAIT_YES,
    IOWAIT_UNKNOWN
};

/* A thread that stands for the skipped ones of its group too: see threads/draws.h. */
struct drawn {
    uint32_t group;  /* 0 if it stands for none */
    uint32_t stride; /* it is one in so many */
};

/* A thread that is new to a scan, or has changed since the last. */
struct thread_event {
    struct sample_event seen; /* with no weight */
    int64_t born_ns;
    uint64_t run_ns, delay_ns; /* on a CPU, and waiting for one */
    uint64_t sleeps, switches;
    char state; /* R, S, D, I or T, as ps has them */
    enum iowait iowait;
    bool is_kernel_thread;
    bool may_be_running; /* false if /proc is the source, which cannot tell */

    bool has_stack;          /* always, unless its state is R */
    bool lacks_kernel_stack; /* it has the innermost function at most */
    unsigned wchan_depth;    /* how many kernel frames are the scheduler's */
    const char *syscall;     /* NULL outside one */
    uint64_t arguments[3];
    enum target_kind target_kind;
    const char *target;
    struct lock_state lock;

    /* What a lock calls its owner by. */
    uint32_t pid_namespace, inner_tid;
    uint32_t kernel_tid; /* 0 if /proc is the source */
    bool is_only_thread;

    struct drawn drawn;
};

/* A still thread's lock has another owner. */
struct lock_event {
    uint32_t tid;
    struct lock_state state;
};

/* Somebody has ended a wait that a scan saw, or is at the other end of its socket. */
struct blocker_event {
    struct sample_event who; /* with nothing but that */
    int64_t seen_ns;
    uint32_t waiter_tid;
    uint64_t waiter_switches; /* they tell which wait it was */
};

struct skipped_event {
    uint32_t group, threads;
};

/* Threads that have slept since the last scan. */
struct still_event {
    const uint32_t *tids;
    size_t count;
};

/* Executable memory appeared. Nothing tells when it goes. */
struct map_event {
    uint64_t start, end, offset;
    uint64_t device, inode;
    const char *path;
};

struct kernel_symbol_event {
    uint64_t address;
    uint32_t size_bytes;
    bool removed;
    const char *name;
};

/* A new cgroup, in the hierarchy that has the perf_event controller. */
struct cgroup_event {
    uint64_t inode;
    const char *path;
};

enum loss {
    LOSS_SAMPLES,
    LOSS_MAPPINGS,
    LOSS_THROTTLING
};

struct loss_event {
    enum loss what;
    uint64_t count;
    int64_t until_ns; /* it began at the event's time, and may have gone on until this */
};

enum event_type {
    EVENT_SAMPLE,
    EVENT_MAP,
    EVENT_FORK, /* a new process */
    EVENT_EXEC,
    EVENT_THREAD_START,
    EVENT_RENAME, /* of use only to a back end */
    EVENT_JOIN,   /* what a process has mapped so far was not reported, but from now on it is */
    EVENT_EXIT,   /* of a process's first thread, which others may outlive */
    EVENT_INTERPRETER,  /* a process in scope has executed one; its `sample` says who it is */
    EVENT_THREAD_EXIT,  /* its `sample` says who it was, and has its usage */
    EVENT_THREAD_GONE,  /* later, with nothing but the final usage; it may be out of scope */
    EVENT_FATAL_SIGNAL, /* a sample whose weight is the signal; a container's init survives it */
    EVENT_FIRST_TOUCH,  /* a sample whose weight is in pages */
    EVENT_KERNEL_SYMBOL,
    EVENT_CGROUP,
    EVENT_LOSS,
    EVENT_MAPS, /* all of a process's mappings, where nothing reports them one by one */
    EVENT_SCAN,
    EVENT_THREAD,
    EVENT_STILL,
    EVENT_SKIPPED,
    EVENT_LOCK,
    EVENT_WAKER,
    EVENT_PEER,
    EVENT_SCAN_END,
};

enum {
    EVENT_NAME_SIZE = 16
};

struct event {
    enum event_type type;
    int64_t time_ns;
    uint32_t pid;
    union {
        struct sample_event sample;
        struct map_event map;
        struct { /* of a birth, an exec or a renaming */
            uint32_t tid, parent_pid, parent_tid;
            char name[EVENT_NAME_SIZE];
        };
        struct kernel_symbol_event kernel_symbol;
        struct cgroup_event cgroup;
        struct loss_event loss;
        const char *maps; /* as /proc has them */
        struct thread_event thread;
        struct still_event still;
        struct skipped_event skipped;
        struct lock_event lock;
        struct blocker_event blocker;
        int64_t interval_ns; /* of a scan: the mean that was aimed at */
    };
};

struct event_sink {
    void (*handle)(void *context, const struct event *event);
    void *context;
};
