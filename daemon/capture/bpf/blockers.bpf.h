/* Who ends the waits that a scan has seen, and who is at the other end of their sockets. */
#pragma once

#include "capture/bpf/changes.bpf.h"
#include "capture/bpf/files.bpf.h"

/* A thread, as of the last scan. */
struct last_seen {
    __u64 switches;
    __u64 cgroups;
    __u32 scan;
    __u32 state;
    __u32 tid;
    bool has_config; /* a thread that slept through its arrival is read again */

    /* Of its wait. */
    bool wants_waker, has_lock;
    __u64 owner_word;
    __u32 owner;
    __u32 peer_ports;
    __u64 peer_end; /* until that has been asked for */
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct last_seen);
} threads SEC(".maps");

struct waiter {
    __u64 tid, switches;
    __u64 search; /* the one that is to find its peer */
};

__u64 peer_searches; /* the loader counts it up after each */

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 256);
    __type(key, __u64);
    __type(value, struct waiter);
} wanted_peers SEC(".maps");

const volatile __u8 first_arguments[SYSCALL_LIMIT] = {};

static __always_inline __u64 switches_of(struct task_struct *task)
{
    return task->nvcsw + task->nivcsw;
}

static __always_inline enum first_argument first_argument_of(__u64 syscall)
{
    barrier_var(syscall);
    return syscall < SYSCALL_LIMIT ? first_arguments[syscall] : ARGUMENT_NONE;
}

static __always_inline void note_blocker(enum task_iter_note_type type, struct waiter waiter,
                                         struct task_struct *task)
{
    __u32 pid = visible_pid(task);
    struct task_iter_note *note =
        task_in_scope(address_of(task), pid)
            ? bpf_ringbuf_reserve(&notes, __builtin_offsetof(struct task_iter_note, blocker.weight),
                                  0)
            : NULL;

    if (!note)
        return;
    note->type = type;
    note->waiter_tid = waiter.tid;
    note->waiter_switches = waiter.switches;
    note->blocker.time_ns = bpf_ktime_get_ns();
    note->blocker.pid = pid;
    note->blocker.flags = is_privileged(task) ? SAMPLER_PRIVILEGED : 0;
    describe_task(&note->blocker, task, address_of(task));
    bpf_ringbuf_submit(note, BPF_RB_NO_WAKEUP);
}

/* Whoever interrupts a wait is not what it was for. A signal that is blocked, and read from a
 * descriptor, is a message like any other. `sent` may not be pending yet. */
static __always_inline bool is_interrupted(struct task_struct *task, __u64 sent)
{
    __u64 signals = task->pending.signal.sig[0] | task->signal->shared_pending.signal.sig[0];

    return (signals | (sent ? 1ULL << (sent - 1) % 64 : 0)) & ~task->blocked.sig[0];
}

/* The running thread is the waker only if its own system call leads here. A packet arrives in an
 * interrupt, which counts if that call is on the connection's other end. */
SEC("tp_btf/sched_waking")
int note_waker(__u64 *arguments)
{
    struct task_struct *woken = (struct task_struct *)arguments[0];
    struct last_seen *last = mark_woken(woken) && may_be_awaited(woken)
                                 ? bpf_task_storage_get(&threads, woken, NULL, 0)
                                 : NULL;

    if (!last || !last->wants_waker)
        return 0;
    last->wants_waker = false;

    struct task_struct *waker = bpf_get_current_task_btf();
    struct pt_regs user;
    bpf_probe_read_kernel(&user, sizeof user, (void *)bpf_task_pt_regs(waker));

    enum first_argument argument = first_argument_of(arch_syscall(&user));
    if (switches_of(woken) != last->switches || waker->flags & PF_KTHREAD ||
        arch_syscall(&user) >= SYSCALL_LIMIT ||
        is_interrupted(woken, argument == ARGUMENT_PID_TO_SIGNAL ? arch_second_argument(&user) : 0))
        return 0;
    if (last->peer_ports ? argument == ARGUMENT_FD &&
                               ports_of(file_at(bpf_get_current_task(), arch_first_argument(&user)),
                                        false) == (int)last->peer_ports
                         : is_on_own_stack(waker, address_of(arguments)))
        note_blocker(NOTE_WAKER, (struct waiter){last->tid, last->switches}, waker);
    return 0;
}

SEC("iter/task_file")
int find_peers(struct bpf_iter__task_file *context)
{
    struct task_struct *task = context->task;
    __u64 file = address_of(context->file), end = socket_of(file) ? local_end_of(file, false) : 0;
    struct waiter *waiter = end ? bpf_map_lookup_elem(&wanted_peers, &end) : NULL;

    if (task && waiter && waiter->search == peer_searches)
        note_blocker(NOTE_PEER, *waiter, task);
    return 0;
}
