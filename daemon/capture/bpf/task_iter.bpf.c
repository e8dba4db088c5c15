/* Runs for each thread that a scan visits. One that has slept since the scan before gets only its
 * id listed. Of any other, it reads the counters and, if the thread is not running, what it is
 * doing.
 */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#define read_user(task, to, size_bytes, from) \
    bpf_copy_from_user_task(to, size_bytes, (void *)(from), task, 0)

#include "capture/bpf/blockers.bpf.h"
#include "capture/bpf/owner_words.bpf.h"
#include "capture/bpf/runtimes.bpf.h"
#include "capture/bpf/user_stack.bpf.h"
#include "capture/threads/glibc_locks.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

enum {
    RUNNABLE_STATES = 0x200 | 0x800, /* being woken, and new */
};

struct reader_scratch scratch;
static struct pt_regs user;

static __always_inline void call_reader(struct bpf_iter__task *context)
{
    bpf_seq_write(context->meta->seq, &window.has_thread, 1);
}

static __always_inline bool is_on_cpu(struct task_struct *task)
{
    return BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
}

static __always_inline void describe_syscall(struct task_struct *task, struct last_seen *seen)
{
    enum first_argument argument = first_argument_of(arch_syscall(&user));
    __u32 fd = arch_first_argument(&user);

    if (arch_syscall(&user) < SYSCALL_LIMIT)
        window.thread.syscall = (__s32)arch_syscall(&user);
    /* Polling one descriptor is how many programs read with a timeout. */
    if (!ARGUMENT_IS_FD(argument) &&
        (argument != ARGUMENT_POLLED_FDS ||
         arch_second_argument(&user) - 1 > scratch.own_polled_fds ||
         read_user(task, &fd, sizeof fd, arch_first_argument(&user)) != 0))
        return;

    __u64 file = file_at(address_of(task), fd);
    if (!file)
        return;
    window.thread.file.fd = (__s32)fd;
    describe_file(&window.thread.file, file);
    seen->peer_ports = ports_of(file, true);
    seen->peer_end = local_end_of(file, true);
}

/* Sets the scratch's lock, for a thread that sleeps. */
static __always_inline void find_lock(struct task_struct *task, __u32 pid)
{
    enum first_argument argument = first_argument_of(arch_syscall(&user));
    struct lock_state *lock = &scratch.lock;

    if (argument == ARGUMENT_FD_TO_FLOCK || argument == ARGUMENT_FD_TO_LOCK) {
        lock->source = LOCK_OF_FILE;
        lock->owner = file_lock_owner(file_at(address_of(task), arch_first_argument(&user)),
                                      argument == ARGUMENT_FD_TO_FLOCK);
    }
    if (argument != ARGUMENT_FUTEX && argument != ARGUMENT_POLLED_FDS)
        return;
    scratch.futex = argument == ARGUMENT_FUTEX ? arch_first_argument(&user) : 0;
    find_runtime_lock(&scratch, task, pid);
    if (!lock->source && scratch.futex) {
        lock->owner_word = glibc_owner_word(scratch.futex, arch_second_argument(&user),
                                            arch_third_argument(&user));
        if (!lock->owner_word)
            return;
        lock->source = LOCK_OF_LIBC;
        read_user(task, &lock->token, sizeof lock->token, lock->owner_word);
        lock->owner = lock->token;
    }
    if (lock->owner && lock->owner < SAMPLER_PID_LIMIT)
        owner_words_add(pid, lock->owner_word);
}

/* The kernel leaves the scheduler's functions out of a sleeper's stack, and mutex_lock and its like
 * count as those. The call before the first address that it does give tells which one it is in. */
static __always_inline void copy_kernel_stack(struct task_struct *task)
{
    __u64 *frames = window.record.kernel_frames;
    long size_bytes = bpf_get_task_stack(task, frames + 1,
                                         sizeof window.record.kernel_frames - sizeof *frames, 0);

    if (size_bytes <= 0)
        return;
    frames[0] = arch_kernel_callee(frames[1]);
    window.record.kernel_depth = 1 + (__u64)size_bytes / sizeof *frames;
}

static __always_inline void copy_user_stack(struct task_struct *task)
{
    /* Without the attribute, clang splits it up, and 6.1 refuses the types of the parts. */
    static struct user_stack stack __attribute__((used));

    window.record.flags |= user_stack_find(&stack, task, arch_sp(&user), scratch.stack_top);
    user_stack_describe(&window.record, &stack);

    __u64 end = user_stack_end(&stack);
    for (__u64 at = 0; at < MAX_STACK_PAGES * ARCH_PAGE_BYTES; at += ARCH_PAGE_BYTES) {
        __s64 left = (__s64)(end - at);

        barrier_var(left);
        if (left <= 0)
            break;
        if (left > ARCH_PAGE_BYTES)
            left = ARCH_PAGE_BYTES;
        bpf_copy_from_user_task(window.stack_pages + at, left, (void *)user_stack_page(&stack, at),
                                task, 0);
    }
}

static __always_inline void read_stacks(struct task_struct *task, struct last_seen *seen)
{
    if (seen->state)
        copy_kernel_stack(task);
    if (!has_user_side(task, &user))
        return;

    window.record.flags |= SAMPLER_HAS_USER;
    arch_registers_by_dwarf_number(window.record.registers, &user);
    if (arch_is_32_bit(&user)) {
        window.record.flags |= SAMPLER_32_BIT;
        return;
    }
    if (read_runtime(&scratch, task, window.record.pid, arch_sp(&user)))
        window.record.flags |= SAMPLER_HAS_REPORT;
    if (seen->state)
        describe_syscall(task, seen);
    copy_user_stack(task);
}

static __always_inline void describe_thread(struct task_struct *task, __u32 pid)
{
    struct pid *ids = BPF_CORE_READ(task, thread_pid);
    struct upid *innermost = &ids->numbers[0] + BPF_CORE_READ(ids, level);

    window.thread = (struct task_iter_thread){
        .delay_ns = task->sched_info.run_delay,
        .syscall = -1,
        .pid_namespace = BPF_CORE_READ(innermost, ns, ns.inum),
        .inner_tid = BPF_CORE_READ(innermost, nr),
        .kernel_tid = task->pid,
        .in_iowait = BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait),
        .is_kernel_thread = (task->flags & PF_KTHREAD) != 0,
        .is_only_thread = task->signal->nr_threads == 1,
        .file.fd = -1,
    };
    window.thread.lock = scratch.lock;
    window.record.time_ns = bpf_ktime_get_ns();
    window.record.pid = pid;
    window.record.cpu = task->wake_cpu;
    window.record.flags = is_privileged(task) ? SAMPLER_PRIVILEGED : 0;
    window.record.kernel_depth = 0;
    window.record.stack_bytes = window.record.interrupted_bytes = 0;
    window.record.initial_sp = BPF_CORE_READ(task, mm, start_stack);
    describe_task(&window.record, task, address_of(task));
}

static __always_inline void note_new_owner(struct last_seen *last)
{
    struct task_iter_note *note = reserve_short_note(NOTE_LOCK, last->tid);

    if (!note)
        return;
    last->owner = scratch.lock.owner;
    note->lock = scratch.lock;
    bpf_ringbuf_submit(note, BPF_RB_NO_WAKEUP);
}

static __always_inline void list_still(struct bpf_iter__task *context, struct last_seen *last,
                                       __u32 kernel_tid)
{
    __u64 slot = window.still_count;

    if (last->has_lock && last->owner != scratch.lock.owner)
        note_new_owner(last);
    if (last->peer_end) {
        bpf_map_update_elem(&wanted_peers, &last->peer_end,
                            &(struct waiter){last->tid, last->switches, peer_searches}, BPF_ANY);
        window.wanted_peers++;
        last->peer_end = 0;
    }
    last->scan = window.scan;
    window.still_tids[slot % TASK_ITER_STILL_TIDS] = last->tid;
    window.still_kernel_tids[slot % TASK_ITER_STILL_TIDS] = kernel_tid;
    window.still_count = slot + 1;
    if (slot + 1 == TASK_ITER_STILL_TIDS)
        call_reader(context);
}

__noinline int choose(__u32 group)
{
    return draws_choose(&window.draws, group);
}

SEC("iter.s/task")
int walk(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;

    if (!task || task->exit_state)
        return 0;
    window.walked++;
    if (!window.scan)
        return 0;

    __u32 pid = visible_pid(task);
    struct last_seen *last =
        task_in_scope(address_of(task), pid)
            ? bpf_task_storage_get(&threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE)
            : NULL;
    if (!last)
        return 0;

    static struct last_seen seen;
    seen = (struct last_seen){.switches = switches_of(task),
                              .cgroups = (__u64)BPF_CORE_READ(task, cgroups),
                              .scan = window.scan,
                              .state = is_on_cpu(task) ? 0 : task->__state & ~RUNNABLE_STATES,
                              .tid = visible_id(address_of(task)),
                              .has_config = bpf_map_lookup_elem(&runtime_configs, &pid) != NULL};
    bool unmoved = last->scan >= window.last_full_scan && last->switches == seen.switches;
    /* The switch count alone would miss a thread that has woken and not yet run. */
    bool is_still = unmoved && seen.state && seen.state == last->state &&
                    seen.cgroups == last->cgroups && seen.has_config == last->has_config &&
                    (window.scan + seen.tid) % TASK_ITER_REFRESH_SCANS;
    int outcome = is_still ? DRAW_EXACT : choose(DRAW_GROUP(pid, unmoved));

    if (outcome == DRAW_SKIPPED) {
        *last = (struct last_seen){.switches = seen.switches, .scan = window.scan};
        return 0;
    }
    scratch.lock = (struct lock_state){0};
    if (!is_still || last->has_lock) {
        bpf_probe_read_kernel(&user, sizeof user, (void *)bpf_task_pt_regs(task));
        if (seen.state && has_user_side(task, &user) && !arch_is_32_bit(&user))
            find_lock(task, pid);
    }
    /* A runtime may move a sleeper to another lock without waking it. */
    if (is_still && (!last->has_lock || last->owner_word == scratch.lock.owner_word)) {
        /* One that was preempted on its way to sleep goes on without a wake-up. */
        bool needs_visits = last->has_lock || BPF_CORE_READ_BITFIELD_PROBED(task, on_rq);

        if (last->wants_waker)
            mark_awaited(task);
        list_still(context, last, needs_visits ? 0 : task->pid);
        return 0;
    }

    describe_thread(task, pid);
    window.thread.switches = seen.switches;
    window.thread.group = DRAW_GROUP(pid, unmoved);
    window.thread.draw_outcome = outcome;
    /* CPU samples show where a thread runs, unless it is starved of the CPU altogether. */
    if (seen.state || (unmoved && !is_on_cpu(task))) {
        read_stacks(task, &seen);
        /* If it has run meanwhile, what was read does not fit together. */
        window.thread.has_stack = !is_on_cpu(task) && switches_of(task) == seen.switches;
    }
    window.thread.state = seen.state = window.thread.has_stack ? seen.state : 0;
    seen.wants_waker = seen.state && !window.thread.is_kernel_thread;
    seen.has_lock = scratch.lock.source;
    seen.owner = scratch.lock.owner;
    seen.owner_word = scratch.lock.owner_word;
    if (seen.wants_waker)
        mark_awaited(task);
    *last = seen;
    await_next_wakeup(task);
    window.has_thread = true;
    call_reader(context);
    return 0;
}
