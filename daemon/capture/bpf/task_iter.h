/* What the BPF task iterator and its loader share. */
#pragma once

#include "base/lock_state.h"
#include "capture/bpf/sampler.h"
#include "capture/threads/draws.h"

enum {
    TASK_ITER_STILL_TIDS = 2048,
    TASK_ITER_NAME_BYTES = 64,
    TASK_ITER_WAKE_SLOTS = 4096,
    TASK_ITER_MAX_BIRTHS = 1024, /* between two scans */

    /* Now and then even a still thread is read again, in case its files were out of reach. */
    TASK_ITER_REFRESH_SCANS = 2048,
};

/* What a system call's first argument is, as far as it tells what the call waits for. */
enum first_argument {
    ARGUMENT_NONE,
    ARGUMENT_FD,
    ARGUMENT_FD_TO_FLOCK,
    ARGUMENT_FD_TO_LOCK,
    ARGUMENT_POLLED_FDS,
    ARGUMENT_FUTEX,
    ARGUMENT_PID_TO_SIGNAL,
};

#define ARGUMENT_IS_FD(argument) ((argument) >= ARGUMENT_FD && (argument) <= ARGUMENT_FD_TO_LOCK)
enum {
    SYSCALL_LIMIT = 512
};

struct task_iter_file {
    __s32 fd; /* -1 if there is none */
    __u32 mode;
    __u64 inode;
    char name[TASK_ITER_NAME_BYTES];

    /* If it is a socket. */
    __u16 family, type;
    __u16 local_port, peer_port; /* the second in network order */
    __u8 local[16], peer[16];
    __u8 is_accepted;
};

struct task_iter_thread {
    __u64 delay_ns;
    __u64 switches;
    __u32 state; /* the kernel's bits */
    __s32 syscall;
    __u32 pid_namespace, inner_tid, kernel_tid;
    __u32 group;
    __s32 draw_outcome;
    __u8 has_stack, in_iowait, is_kernel_thread, is_only_thread;
    struct task_iter_file file;
    struct lock_state lock;
};

enum task_iter_note_type {
    NOTE_LOCK,
    NOTE_WAKER,
    NOTE_PEER,
    NOTE_BIRTH,
};

/* What goes through a ring. The record ends before `weight`. Only a waker and a peer have one. */
struct task_iter_note {
    __u32 type;
    __u32 waiter_tid;
    __u64 waiter_switches;
    struct lock_state lock;
    struct sampler_record blocker;
};

/* What the scheduler's tracepoints have seen, by which a scan knows whom it may leave out. */
struct task_iter_changes {
    __u32 births;
    __u32 has_untold; /* a change that needs a scan of all threads */

    /* The last wake-up of any of the threads that share a slot, by their ids in the kernel. */
    struct wake_slot {
        __u32 kernel_tid, scan;
        __u32 awaited_scan; /* the last that saw one of them wait for a waker */
    } woken[TASK_ITER_WAKE_SLOTS];
};

/* The task iterator writes here, and then one byte to the iterator's file, which makes the loader's
 * read return. The file itself could not carry a stack: a record there has 32 KiB at most. */
struct task_iter_window {
    __u32 scan;           /* the loader counts it up */
    __u32 last_full_scan; /* before this one */
    __u32 walked;         /* threads, in scope or not */
    struct draws draws;
    __u32 wanted_peers; /* since the loader last had them looked for */
    __u32 still_count;
    __u32 still_tids[TASK_ITER_STILL_TIDS];
    __u32 still_kernel_tids[TASK_ITER_STILL_TIDS]; /* 0 if each scan must visit it */

    __u32 has_thread;
    struct task_iter_thread thread;
    struct sampler_record record;
    __u8 stack_pages[SAMPLER_MAX_STACK_BYTES + ARCH_PAGE_BYTES];
};
