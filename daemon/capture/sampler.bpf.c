/* Runs at every tick of a CPU's sampling clock, and copies out what it takes to unwind the running
 * thread later: its registers, its kernel stack and the used part of its user stack. */
#include <linux/bpf.h>
#include <linux/bpf_perf_event.h>

#include <bpf/bpf_helpers.h>

#include "capture/scope.bpf.h"
#include "capture/x86_64.bpf.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

enum {
    MAX_STACK_PAGES = SAMPLER_MAX_STACK_BYTES / SAMPLER_PAGE_BYTES + 1,
    /* A stack pointer further than this below every known top is on some other stack. */
    PLAUSIBLE_STACK_BYTES = 64 << 20,
    OTHER_STACK_BYTES = 32 << 10,
    NEWCOMER_WAKE_INTERVAL_NS = 50 * 1000 * 1000,
    SEEN_SLOTS = 1024,
};

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1 << 20);
} samples SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u64);
} last_tick_ns SEC(".maps");

__u64 lost_samples;
__u64 first_loss_ns; /* the reader clears it when it takes the count */
__u32 reader_woken;  /* the reader clears it when it drains */
__u64 newcomer_wake_ns;
__u32 seen_programs[SEEN_SLOTS];

struct user_stack {
    __u64 start;
    __u64 size_bytes;
};

/* The period changes at random and restarts when it does, so only the clock knows what a tick is
 * worth. Returns 0 for a CPU's first tick. */
static __always_inline __u64 weigh_tick(__u64 now_ns)
{
    __u32 key = 0;
    __u64 *last_ns = bpf_map_lookup_elem(&last_tick_ns, &key);

    if (!last_ns)
        return 0;

    __u64 weight_ns = *last_ns && now_ns > *last_ns ? now_ns - *last_ns : 0;
    *last_ns = now_ns;
    return weight_ns < settings.max_weight_ns ? weight_ns : settings.max_weight_ns;
}

/* On its own stack, the idle task is idle. On another, it is serving interrupts. */
static __always_inline bool is_idle(struct task_struct *task, const struct pt_regs *regs)
{
    __u64 sp = arch_sp(regs);
    __u64 top = bpf_task_pt_regs(task);

    return task->pid == 0 && sp >= (__u64)task->stack && sp <= top;
}

static __always_inline bool has_user_side(struct task_struct *task, const struct pt_regs *user)
{
    return task->mm && !(task->flags & (PF_KTHREAD | PF_IO_WORKER | PF_EXITING)) &&
           !BPF_CORE_READ_BITFIELD_PROBED(task, in_execve) && arch_sp(user);
}

/* Whether the kernel would refuse the process's own user a look inside. Late in an exit there
 * is no mm left to tell by, and then the safe answer is given. */
static __always_inline bool is_privileged(struct task_struct *task)
{
    struct mm_struct *mm = task->mm;
    struct mm_struct___bitmap *newer = (void *)mm;
    unsigned long flags = 0;

    if (!mm || task->real_cred->uid.val != task->real_cred->euid.val)
        return true;
    if (bpf_core_field_exists(newer->flags.__mm_flags))
        bpf_core_read(&flags, sizeof flags, &newer->flags.__mm_flags);
    else if (bpf_core_field_exists(mm->flags))
        flags = BPF_CORE_READ(mm, flags);
    return (flags & MMF_DUMPABLE_MASK) != SUID_DUMP_USER;
}

/* Stops at the program's first stack pointer, above which lie its arguments and environment. */
static __always_inline struct user_stack find_stack(struct task_struct *task, __u64 sp,
                                                    __u32 *flags)
{
    __u64 start = sp - ARCH_RED_ZONE_BYTES;
    __u64 main_bytes = task->mm->start_stack - start;
    __u64 thread_bytes = arch_thread_pointer(task) - start;
    __u64 size_bytes = main_bytes < thread_bytes ? main_bytes : thread_bytes;

    if (size_bytes > PLAUSIBLE_STACK_BYTES)
        return (struct user_stack){start, OTHER_STACK_BYTES};
    if (size_bytes <= SAMPLER_MAX_STACK_BYTES)
        return (struct user_stack){start, size_bytes};
    *flags |= SAMPLER_STACK_GOES_ON;
    return (struct user_stack){start, SAMPLER_MAX_STACK_BYTES};
}

static __always_inline void copy_within_page(__u8 *out, __u64 from, __u64 size_bytes)
{
    barrier_var(size_bytes);
    if (size_bytes > SAMPLER_PAGE_BYTES)
        size_bytes = SAMPLER_PAGE_BYTES;
    bpf_probe_read_user(out, size_bytes, (void *)from);
}

/* Page by page, so that one which is not in memory comes out as zeros and costs no others. */
static __always_inline void copy_stack(__u8 *out, __u64 pages, struct user_stack stack)
{
    __u64 skipped = stack.start % SAMPLER_PAGE_BYTES;
    __u64 end = skipped + stack.size_bytes;

    if (pages == 0)
        return;
    copy_within_page(out + skipped, stack.start,
                     (end < SAMPLER_PAGE_BYTES ? end : SAMPLER_PAGE_BYTES) - skipped);
    for (__u64 at = SAMPLER_PAGE_BYTES; at < pages * SAMPLER_PAGE_BYTES; at += SAMPLER_PAGE_BYTES) {
        __s64 left = (__s64)(end - at);

        barrier_var(left);
        if (left <= 0)
            break;
        copy_within_page(out + at, stack.start - skipped + at, left);
    }
}

/* The verifier must know the size of each reservation, so there are only a few sizes. */
static __always_inline __u64 pages_to_reserve(struct user_stack stack)
{
    __u64 wanted_bytes = stack.start % SAMPLER_PAGE_BYTES + stack.size_bytes;
    __u64 pages = 0;

    for (;;) {
        __s64 lacking = (__s64)(wanted_bytes - pages * SAMPLER_PAGE_BYTES);

        barrier_var(lacking);
        if (lacking <= 0 || pages == MAX_STACK_PAGES)
            return pages;
        pages = pages ? pages * 2 - 1 : 2;
        barrier_var(pages);
    }
}

static __always_inline void describe_task(struct sampler_record *record, struct task_struct *task)
{
    record->tid = visible_id(bpf_get_current_task());
    record->uid = task->real_cred->euid.val;
    record->start_ns = task->group_leader->start_time;
    record->exec_count = task->self_exec_id;
    bpf_core_read_str(record->comm, sizeof record->comm, &task->group_leader->comm);
    bpf_get_current_comm(record->thread, sizeof record->thread);

    record->cgroup = (struct sampler_cgroup){0};
    for (__u32 i = 0; i < SAMPLER_HIERARCHIES && i < settings.hierarchy_count; i++) {
        __u64 inode = current_cgroup(settings.hierarchies[i]);

        if (inode) {
            record->cgroup = (struct sampler_cgroup){settings.hierarchies[i], inode};
            break;
        }
    }
}

static __always_inline void copy_kernel_stack(struct bpf_perf_event_data *context,
                                              struct sampler_record *record)
{
    record->kernel_depth = 0;
    if (!arch_in_kernel(&context->regs))
        return;

    long size_bytes =
        bpf_get_stack(context, record->kernel_frames, sizeof record->kernel_frames, 0);
    record->kernel_depth = size_bytes > 0 ? (__u64)size_bytes / sizeof(__u64) : 1;
    record->kernel_frames[0] = arch_pc(&context->regs);
}

/* The reader comes about once a second by itself. It is called early when the ring fills, and at
 * a program's first sample, while its files can still be opened through /proc. */
__noinline int wants_reader(__u32 program, __u64 now_ns)
{
    __u32 *seen = &seen_programs[program % SEEN_SLOTS];

    if (reader_woken)
        return false;
    if (*seen != program && now_ns > newcomer_wake_ns + NEWCOMER_WAKE_INTERVAL_NS) {
        *seen = program;
        newcomer_wake_ns = now_ns;
    } else if (bpf_ringbuf_query(&samples, BPF_RB_AVAIL_DATA) < settings.ring_bytes / 2) {
        return false;
    }
    reader_woken = true;
    return true;
}

SEC("perf_event")
int sample(struct bpf_perf_event_data *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u64 now_ns = bpf_ktime_get_ns();
    __u64 weight_ns = weigh_tick(now_ns);

    if (!weight_ns || is_idle(task, &context->regs))
        return 0;

    __u32 pid = visible_id((__u64)BPF_CORE_READ(task, group_leader));
    if (!current_in_scope(pid))
        return 0;

    struct pt_regs user;
    struct user_stack stack = {0};
    __u32 flags = is_privileged(task) ? SAMPLER_PRIVILEGED : 0;

    bpf_probe_read_kernel(&user, sizeof user, (void *)bpf_task_pt_regs(task));
    if (has_user_side(task, &user)) {
        flags |= SAMPLER_HAS_USER;
        if (arch_is_32_bit(&user))
            flags |= SAMPLER_32_BIT;
        else if (bpf_ringbuf_query(&samples, BPF_RB_AVAIL_DATA) > settings.ring_bytes / 8 * 7)
            flags |= SAMPLER_STACK_SKIPPED; /* the last eighth keeps the totals right for longer */
        else
            stack = find_stack(task, arch_sp(&user), &flags);
    }

    __u64 pages = pages_to_reserve(stack);
    struct sampler_record *record =
        bpf_ringbuf_reserve(&samples, sizeof *record + pages * SAMPLER_PAGE_BYTES, 0);
    if (!record) {
        if (!first_loss_ns)
            first_loss_ns = now_ns;
        __sync_fetch_and_add(&lost_samples, 1);
        return 0;
    }

    record->time_ns = now_ns;
    record->weight_ns = weight_ns;
    record->pid = pid;
    record->flags = flags;
    record->initial_sp = BPF_CORE_READ(task, mm, start_stack);
    record->stack_address = stack.start;
    record->stack_bytes = stack.size_bytes;
    arch_registers_by_dwarf_number(record->registers, &user);
    describe_task(record, task);
    copy_kernel_stack(context, record);
    copy_stack(record->stack_pages, pages, stack);

    bool wake = wants_reader(record->pid + (record->exec_count << 22), now_ns);
    bpf_ringbuf_submit(record, wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
    return 0;
}
