#include "capture/proc/proc_thread.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/uio.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "capture/proc/proc_process.h"
#include "capture/threads/glibc_locks.h"

/* /proc does not tell where the stack of any thread but the first ends. */
enum {
    THREAD_STACK_BYTES = 64 * 1024
};

void proc_thread_deinit(struct proc_thread *thread)
{
    buffer_deinit(&thread->kernel_names);
    buffer_deinit(&thread->stack);
    buffer_deinit(&thread->scratch);
}

struct path {
    char text[48];
};

static struct path path_of(struct proc_thread_id id, const char *file)
{
    struct path path;

    snprintf(path.text, sizeof path.text, "%u/task/%u/%s", id.pid, id.tid, file);
    return path;
}

/* Gives "" if it cannot be read. */
static char *read_file(struct proc_thread *thread, struct proc_thread_id id, const char *file)
{
    thread->scratch.count = 0;
    if (!file_read_at(id.proc_fd, path_of(id, file).text, 64 * KIB, &thread->scratch))
        thread->scratch.count = 0;
    return buffer_string(&thread->scratch);
}

static bool read_stat(struct proc_thread *thread, struct proc_thread_id id,
                      struct thread_event *event)
{
    if (!proc_stat_read(id.proc_fd, path_of(id, "stat").text, &thread->stat))
        return false;

    char state = thread->stat.state;
    event->state = (char)(state == 't' ? 'T' : state == 'P' ? 'I' : state);
    return state != 'Z' && state != 'X';
}

struct lock_state proc_thread_read_lock(uint32_t tid, uint64_t owner_word)
{
    uint32_t owner = 0;

    if (!owner_word)
        return (struct lock_state){0};
    process_vm_readv((pid_t)tid, &(struct iovec){&owner, sizeof owner}, 1,
                     &(struct iovec){(void *)owner_word, sizeof owner}, 1, 0);
    return (struct lock_state){
        .owner_word = owner_word, .token = owner, .owner = owner, .source = LOCK_OF_LIBC};
}

bool proc_thread_read_state(struct proc_thread *thread, struct proc_thread_id id,
                            struct thread_event *event)
{
    struct proc_user user;
    uint32_t owner;

    if (!read_stat(thread, id, event) || !proc_process_owner(id.proc_fd, id.tid, &owner))
        return false;

    const char *status = read_file(thread, id, "status");
    if (!proc_process_user(owner, status, &user))
        return false;
    event->seen.tid = id.tid;
    event->seen.thread = thread->stat.comm;
    event->seen.uid = user.uid;
    event->seen.privileged = user.privileged;
    event->born_ns =
        (int64_t)thread->stat.start_ns - (clock_read_ns(CLOCK_BOOTTIME) - clock_monotonic_ns());
    event->sleeps = text_number_after(status, "\nvoluntary_ctxt_switches:");
    event->is_kernel_thread = thread->stat.is_kernel_thread;
    event->is_only_thread = thread->stat.threads == 1;
    event->inner_tid = proc_status_inner_id(status) ?: id.tid;
    event->seen.cpu = thread->stat.cpu;
    return true;
}

/* Lines read "[<0>] name+0x10/0x40". Only root may see them; others get the first name. */
static void read_kernel_stack(struct proc_thread *thread, struct proc_thread_id id,
                              struct thread_event *event)
{
    thread->kernel_names.count = 0;
    for (char *rest = read_file(thread, id, "stack"), *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, " ");
        if (line)
            buffer_printf(&thread->kernel_names, "%s\n", strsep(&line, "+"));
    }
    if (!thread->kernel_names.count) {
        const char *wchan = read_file(thread, id, "wchan");

        event->lacks_kernel_stack = true;
        if (*wchan && strcmp(wchan, "0") != 0)
            buffer_printf(&thread->kernel_names, "%s\n", wchan);
    }
    event->seen.kernel_names = buffer_string(&thread->kernel_names);
}

/* The line reads "NUMBER ARGUMENTS... SP PC", or "-1 SP PC" outside a system call. */
static bool read_registers(struct proc_thread *thread, const char *line, struct sample_event *seen,
                           int64_t *number)
{
    char *rest;
    uint64_t known = REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_PC);

    *number = strtoll(line, &rest, 10);
    if (rest == line)
        return false;
    memset(thread->registers, 0, sizeof thread->registers);
    for (unsigned i = 0; *number >= 0 && i < ARCH_SYSCALL_ARGUMENTS; i++) {
        thread->registers[arch_argument_register(i)] = strtoull(rest, &rest, 16);
        known |= REGISTER_BIT(arch_argument_register(i));
    }
    thread->registers[REGISTER_SP] = strtoull(rest, &rest, 16);
    thread->registers[REGISTER_PC] = strtoull(rest, &rest, 16);
    seen->registers = thread->registers;
    seen->unknown_registers = ~known;
    return true;
}

static void read_user_stack(struct proc_thread *thread, struct proc_thread_id id,
                            struct sample_event *seen)
{
    uint64_t start = thread->registers[REGISTER_SP];
    uint64_t main_bytes = thread->stat.initial_sp - start;
    size_t wanted_bytes = id.tid == id.pid ? MIN(main_bytes, SAMPLER_MAX_STACK_BYTES)
                                           : MIN(main_bytes, THREAD_STACK_BYTES);
    struct iovec here = {buffer_room(&thread->stack, wanted_bytes), wanted_bytes},
                 there = {(void *)start, wanted_bytes};
    ssize_t got = process_vm_readv((pid_t)id.tid, &here, 1, &there, 1, 0);

    seen->user = (size_t)got == wanted_bytes && wanted_bytes < main_bytes ? USER_COPIED_IN_PART
                                                                          : USER_COPIED;
    seen->initial_sp = thread->stat.initial_sp;
    seen->stack_address = start;
    seen->stack = thread->stack.at;
    seen->stack_bytes = (size_t)MAX(got, 0);
    if (got < 0)
        seen->user = USER_HIDDEN;
}

static enum target_kind kind_of(const char *target)
{
    if (text_starts_with(target, "pipe:"))
        return TARGET_PIPE;
    if (text_starts_with(target, "socket:"))
        return TARGET_SOCKET;
    if (!*target)
        return TARGET_NONE;
    return *target != '/' ||
                   (text_starts_with(target, "/dev/") && !text_starts_with(target, "/dev/shm/"))
               ? TARGET_DEVICE
               : TARGET_FILE;
}

bool proc_thread_read_wait(struct proc_thread *thread, struct proc_thread_id id,
                           const struct syscalls *syscalls, struct thread_event *event)
{
    int64_t number;

    if (!read_stat(thread, id, event) || event->state == 'R')
        return false;
    event->has_stack = true;
    read_kernel_stack(thread, id, event);
    if (event->is_kernel_thread)
        return true;

    /* It has been woken, and may not have had a CPU yet. */
    const char *line = read_file(thread, id, "syscall");
    if (text_starts_with(line, "running"))
        return false;
    if (!read_registers(thread, line, &event->seen, &number)) {
        event->seen.user = USER_HIDDEN;
        return true;
    }
    /* Its system calls have other numbers. */
    if (thread->stat.initial_sp && thread->stat.initial_sp <= UINT32_MAX) {
        event->seen.user = USER_32_BIT;
        return true;
    }
    enum first_argument argument = syscalls_describe(syscalls, number, event, thread->target);
    if (argument == ARGUMENT_FUTEX)
        event->lock = proc_thread_read_lock(
            id.tid, glibc_owner_word(event->arguments[0], (uint32_t)event->arguments[1],
                                     (uint32_t)event->arguments[2]));
    if (ARGUMENT_IS_FD(argument)) {
        syscalls_read_target(id.proc_fd, id.tid, event->arguments[0], thread->target);
        event->target_kind = kind_of(thread->target);
    }
    if (thread->registers[REGISTER_SP])
        read_user_stack(thread, id, &event->seen);
    return true;
}
