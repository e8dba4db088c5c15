/* Reads who a process is from /proc. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/proc_stat.h"
#include "base/timed_call.h"

struct proc_user {
    uint32_t uid;
    bool privileged; /* the kernel would not let that user look inside */
};

/* The user who owns the files of a process or thread: root, if it is not dumpable. This cannot
 * hang. Returns false if it has gone. */
bool proc_process_owner(int proc_fd, uint32_t id, uint32_t *uid);

/* Given that owner, and the text of the status file. */
bool proc_process_user(uint32_t owner, const char *status, struct proc_user *user);

struct proc_process {
    struct proc_stat stat;
    struct proc_user user;
    uint32_t owner;
    bool is_leaving;       /* it has let go of its memory, and with that of its files */
    struct buffer cgroups; /* as /proc lists them */
};

/* Through one of its threads. Returns false if that has gone, or hangs. Else the caller deinits
 * `cgroups`. */
bool proc_process_read(int proc_fd, struct timed_calls *timed_calls, uint32_t pid, uint32_t tid,
                       struct proc_process *process);
