/* Runs for every thread in a scan. One that has slept since the scan before gets only its id
 * listed. Of any other, it reads the counters and, if the thread is not running, what it is doing.
 */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#define read_user(task, to, size_bytes, from) \
    bpf_copy_from_user_task(to, size_bytes, (void *)(from), task, 0)

#include "capture/bpf/runtimes.bpf.h"
#include "capture/bpf/task_iter.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

enum {
    /* Now and then even a still thread is read again, in case its files were out of reach before.
     */
    REFRESH_SCANS = 2048,
    RUNNABLE_STATES = 0x200 | 0x800, /* being woken, and new */
    FILE_TYPE_MASK = 0170000,
    FILE_TYPE_SOCKET = 0140000,
    FAMILY_INET6 = 10,
};

struct last_seen {
    __u64 switches;
    __u64 cgroups;
    __u32 scan;
    __u32 state;
    bool has_config; /* a thread that slept through its arrival is read again */
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct last_seen);
} threads SEC(".maps");

const volatile __u8 first_arguments[SYSCALL_LIMIT] = {};

struct task_iter_window window;
struct reader_scratch scratch;

static __always_inline void call_reader(struct bpf_iter__task *context)
{
    bpf_seq_write(context->meta->seq, &window.has_thread, 1);
}

static __always_inline __u64 switches_of(struct task_struct *task)
{
    return task->nvcsw + task->nivcsw;
}

static __always_inline bool is_on_cpu(struct task_struct *task)
{
    return BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
}

static __always_inline void describe_socket(struct task_iter_file *out, struct socket *socket)
{
    struct sock_common *common = (struct sock_common *)BPF_CORE_READ(socket, sk);

    out->type = BPF_CORE_READ(socket, type);
    out->family = BPF_CORE_READ(common, skc_family);
    out->local_port = BPF_CORE_READ(common, skc_num);
    out->peer_port = BPF_CORE_READ(common, skc_dport);
    if (out->family == FAMILY_INET6 && bpf_core_field_exists(common->skc_v6_daddr)) {
        bpf_core_read(out->local, sizeof out->local, &common->skc_v6_rcv_saddr);
        bpf_core_read(out->peer, sizeof out->peer, &common->skc_v6_daddr);
    } else {
        bpf_core_read(out->local, sizeof(__u32), &common->skc_rcv_saddr);
        bpf_core_read(out->peer, sizeof(__u32), &common->skc_daddr);
    }
}

static __always_inline void describe_file(struct task_iter_file *out, struct task_struct *task,
                                          __u32 fd)
{
    struct fdtable *table = BPF_CORE_READ(task, files, fdt);
    struct file *file = NULL;

    if (fd < BPF_CORE_READ(table, max_fds))
        bpf_probe_read_kernel(&file, sizeof file, BPF_CORE_READ(table, fd) + fd);
    if (!file)
        return;
    out->fd = (__s32)fd;
    out->mode = BPF_CORE_READ(file, f_inode, i_mode);
    out->inode = BPF_CORE_READ(file, f_inode, i_ino);
    bpf_probe_read_kernel_str(out->name, sizeof out->name,
                              BPF_CORE_READ(file, f_path.dentry, d_name.name));
    if ((out->mode & FILE_TYPE_MASK) == FILE_TYPE_SOCKET)
        describe_socket(out, BPF_CORE_READ(file, private_data));
}

static __always_inline void describe_syscall(struct task_struct *task, const struct pt_regs *user)
{
    __u64 number = arch_syscall(user);
    __u32 fd = arch_first_argument(user);

    barrier_var(number);
    if (number >= SYSCALL_LIMIT)
        return;

    __u8 argument = first_arguments[number];
    window.thread.syscall = (__s32)number;
    /* Polling one descriptor is how many programs read with a timeout. */
    if (argument == ARGUMENT_FD ||
        (argument == ARGUMENT_POLLED_FDS && arch_second_argument(user) == 1 &&
         bpf_copy_from_user_task(&fd, sizeof fd, (void *)arch_first_argument(user), task, 0) == 0))
        describe_file(&window.thread.file, task, fd);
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

static __always_inline void copy_user_stack(struct task_struct *task, const struct pt_regs *user)
{
    struct user_stack stack =
        find_stack(task, arch_sp(user), scratch.stack_top, &window.record.flags);
    __u64 first_page = stack.start - stack.start % ARCH_PAGE_BYTES;

    window.record.stack_address = stack.start;
    window.record.stack_bytes = stack.size_bytes;
    for (__u64 at = 0; at < MAX_STACK_PAGES * ARCH_PAGE_BYTES; at += ARCH_PAGE_BYTES) {
        __s64 left = (__s64)(stack.start + stack.size_bytes - first_page - at);

        barrier_var(left);
        if (left <= 0)
            break;
        if (left > ARCH_PAGE_BYTES)
            left = ARCH_PAGE_BYTES;
        bpf_copy_from_user_task(window.stack_pages + at, left, (void *)(first_page + at), task, 0);
    }
}

static __always_inline void read_stacks(struct task_struct *task, bool asleep)
{
    struct pt_regs user;

    if (asleep)
        copy_kernel_stack(task);
    bpf_probe_read_kernel(&user, sizeof user, (void *)bpf_task_pt_regs(task));
    if (!has_user_side(task, &user))
        return;

    window.record.flags |= SAMPLER_HAS_USER;
    arch_registers_by_dwarf_number(window.record.registers, &user);
    if (arch_is_32_bit(&user)) {
        window.record.flags |= SAMPLER_32_BIT;
        return;
    }
    if (asleep)
        describe_syscall(task, &user);
    if (read_runtime(&scratch, task, window.record.pid, arch_sp(&user)))
        window.record.flags |= SAMPLER_HAS_REPORT;
    copy_user_stack(task, &user);
}

SEC("iter.s/task")
int walk(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    __u64 address = 0;

    if (!task || task->exit_state)
        return 0;
    bpf_probe_read_kernel(&address, sizeof address, &task);

    __u32 pid = visible_pid(task);
    if (!task_in_scope(address, pid))
        return 0;

    struct last_seen *last =
        bpf_task_storage_get(&threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
    __u32 tid = visible_id(address);
    __u64 switches = switches_of(task), cgroups = (__u64)BPF_CORE_READ(task, cgroups);
    __u32 state = is_on_cpu(task) ? 0 : task->__state & ~RUNNABLE_STATES;
    bool unmoved = last && last->scan == window.scan - 1 && last->switches == switches;
    bool has_config = bpf_map_lookup_elem(&runtime_configs, &pid) != NULL;
    __u64 slot = window.still_count;

    /* The switch count alone would miss a thread that has woken and not yet run. */
    if (unmoved && state && state == last->state && cgroups == last->cgroups &&
        has_config == last->has_config && slot < TASK_ITER_STILL_TIDS &&
        (window.scan + tid) % REFRESH_SCANS) {
        last->scan = window.scan;
        window.still_tids[slot] = tid;
        window.still_count = slot + 1;
        if (slot + 1 == TASK_ITER_STILL_TIDS)
            call_reader(context);
        return 0;
    }

    window.thread = (struct task_iter_thread){
        .delay_ns = task->sched_info.run_delay,
        .switches = switches,
        .syscall = -1,
        .in_iowait = BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait),
        .is_kernel_thread = (task->flags & PF_KTHREAD) != 0,
        .file.fd = -1,
    };
    window.record.time_ns = bpf_ktime_get_ns();
    window.record.pid = pid;
    window.record.flags = is_privileged(task) ? SAMPLER_PRIVILEGED : 0;
    window.record.kernel_depth = 0;
    window.record.stack_bytes = 0;
    window.record.initial_sp = BPF_CORE_READ(task, mm, start_stack);
    describe_task(&window.record, task, address);

    /* CPU samples show where a thread runs, unless it is starved of the CPU altogether. */
    if (state || (unmoved && !is_on_cpu(task))) {
        read_stacks(task, state != 0);
        /* If it has run meanwhile, what was read does not fit together. */
        window.thread.has_stack = !is_on_cpu(task) && switches_of(task) == switches;
    }
    window.thread.state = window.thread.has_stack ? state : 0;
    if (last)
        *last = (struct last_seen){switches, cgroups, window.scan, window.thread.state, has_config};
    window.has_thread = true;
    call_reader(context);
    return 0;
}
