/* Notes what may have changed since a scan: who was woken, born, or moved to another cgroup. */
#pragma once

#include "capture/bpf/task.bpf.h"
#include "capture/bpf/task_iter.h"

struct task_iter_window window;
struct task_iter_changes changes;

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 256 * 1024);
} notes SEC(".maps");

static __always_inline __u64 address_of(void *pointer)
{
    __u64 address = 0;

    bpf_probe_read_kernel(&address, sizeof address, &pointer);
    return address;
}

static __always_inline struct wake_slot *wake_slot_of(struct task_struct *task)
{
    return &changes.woken[(__u32)task->pid % TASK_ITER_WAKE_SLOTS];
}

/* Returns false for a thread that has been woken already since a scan last read it. Nearly all
 * wake-ups are such, and they write nothing that other CPUs have in their caches. */
static __always_inline bool mark_woken(struct task_struct *task)
{
    struct wake_slot *slot = wake_slot_of(task);

    if (slot->kernel_tid == (__u32)task->pid && slot->scan == window.scan)
        return false;
    slot->kernel_tid = task->pid;
    slot->scan = window.scan;
    return true;
}

/* Spares the wake-ups of other threads a look at their storage. A scan of all threads renews the
 * marks that are still true. */
static __always_inline void mark_awaited(struct task_struct *task)
{
    wake_slot_of(task)->awaited_scan = window.scan;
}

static __always_inline bool may_be_awaited(struct task_struct *task)
{
    return wake_slot_of(task)->awaited_scan >= window.last_full_scan;
}

static __always_inline void await_next_wakeup(struct task_struct *task)
{
    wake_slot_of(task)->kernel_tid = 0;
}

/* It has no record of a blocker. NULL if the ring is full. */
static __always_inline struct task_iter_note *reserve_short_note(enum task_iter_note_type type,
                                                                 __u32 tid)
{
    struct task_iter_note *note =
        bpf_ringbuf_reserve(&notes, __builtin_offsetof(struct task_iter_note, blocker), 0);

    if (note) {
        note->type = type;
        note->waiter_tid = tid;
    }
    return note;
}

SEC("tp_btf/sched_wakeup_new")
int note_birth(__u64 *arguments)
{
    struct task_struct *task = (struct task_struct *)arguments[0];

    if (changes.has_untold || !task_in_scope(address_of(task), visible_pid(task)))
        return 0;

    struct task_iter_note *note = changes.births++ < TASK_ITER_MAX_BIRTHS
                                      ? reserve_short_note(NOTE_BIRTH, visible_id(address_of(task)))
                                      : NULL;
    if (note)
        bpf_ringbuf_submit(note, BPF_RB_NO_WAKEUP);
    else
        changes.has_untold = true;
    return 0;
}

/* A thread that executes a program takes over the id of its process's first thread. */
SEC("tp_btf/sched_process_exec")
int note_new_id(__u64 *arguments)
{
    if (((struct task_struct *)arguments[0])->pid != (int)arguments[1])
        changes.has_untold = true;
    return 0;
}

SEC("raw_tracepoint/cgroup_attach_task")
int note_move(void *context)
{
    changes.has_untold = true;
    return 0;
}
