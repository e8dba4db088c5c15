/* Runs at every tick of a CPU's sampling clock, and copies out what it takes to unwind the running
 * thread later: its registers, its kernel stack and the used part of its user stack. */
#include <linux/bpf.h>
#include <linux/bpf_perf_event.h>

#include <bpf/bpf_helpers.h>

#include "capture/task.bpf.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

enum {
    NEWCOMER_WAKE_INTERVAL_NS = 50 * 1000 * 1000, /* on average */
    NEWCOMER_BURST_NS = 40 * NEWCOMER_WAKE_INTERVAL_NS,
    SEEN_SLOTS = 1024,
    YOUNG_NS = 500 * 1000 * 1000,
    PART_SHIFT = 21,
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

/* A number that is new when the sample may need a file that is not open yet. A young process's
 * first samples are often the loader's, so for a while each part of its memory counts by itself. */
static __always_inline __u32 novelty_of(const struct sampler_record *record,
                                        const struct pt_regs *user)
{
    bool young = record->time_ns - record->start_ns < YOUNG_NS;

    if (!(record->flags & SAMPLER_HAS_USER))
        return 0;
    return record->pid + (record->exec_count << 22) +
           (young ? 7 * (arch_pc(user) >> PART_SHIFT) : 0);
}

/* The reader comes about once a second by itself. It is called early when the ring fills, and at
 * a program's first sample, while its files can still be opened through /proc. */
__noinline int wants_reader(__u32 program, __u64 now_ns)
{
    __u32 *seen = &seen_programs[program % SEEN_SLOTS];

    if (reader_woken)
        return false;
    if (program && *seen != program && now_ns > newcomer_wake_ns) {
        *seen = program;
        if (newcomer_wake_ns < now_ns - NEWCOMER_BURST_NS)
            newcomer_wake_ns = now_ns - NEWCOMER_BURST_NS;
        newcomer_wake_ns += NEWCOMER_WAKE_INTERVAL_NS;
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
    if (!task_in_scope(bpf_get_current_task(), pid))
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
    record->stack_address = stack.start;
    record->stack_bytes = stack.size_bytes;
    arch_registers_by_dwarf_number(record->registers, &user);
    describe_task(record, task, bpf_get_current_task());
    copy_kernel_stack(context, record);
    copy_stack((__u8 *)(record + 1), pages, stack);

    bool wake = wants_reader(novelty_of(record, &user), now_ns);
    bpf_ringbuf_submit(record, wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
    return 0;
}

SEC("raw_tracepoint/sched_process_fork")
int inherit_scope(struct bpf_raw_tracepoint_args *context)
{
    struct task_struct *parent = (struct task_struct *)context->args[0];
    struct task_struct *child = (struct task_struct *)context->args[1];

    if (BPF_CORE_READ(child, group_leader) != child)
        return 0;

    __u32 pid = visible_id((__u64)child);
    __u64 *word = scope_word(pid);
    if (!word)
        return 0;
    if (pid_in_scope(visible_id((__u64)BPF_CORE_READ(parent, group_leader))))
        __sync_fetch_and_or(word, 1ULL << pid % 64);
    else
        __sync_fetch_and_and(word, ~(1ULL << pid % 64));
    return 0;
}
