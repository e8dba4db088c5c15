/* System calls: their names, and what they wait on. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "capture/bpf/task_iter.h"
#include "capture/event.h"

enum {
    TARGET_SIZE = 256
};

struct syscalls {
    char *names[SYSCALL_LIMIT];
    uint8_t arguments[SYSCALL_LIMIT];
};

void syscalls_init(struct syscalls *syscalls);
void syscalls_deinit(struct syscalls *syscalls);

/* Sets the event's system call from its number, and its arguments from the registers. A futex also
 * becomes its target. Returns what the first argument is. */
enum first_argument syscalls_describe(const struct syscalls *syscalls, int64_t number,
                                      struct thread_event *thread, char target[TARGET_SIZE]);

/* What /proc says that a thread's descriptor is, or "" if it does not. */
void syscalls_read_target(int proc_fd, uint32_t tid, uint64_t fd, char target[TARGET_SIZE]);
