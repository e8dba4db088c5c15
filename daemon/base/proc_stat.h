/* The fields of /proc/PID/stat and /proc/PID/status that profd uses. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct proc_stat {
    char comm[16];
    char state;
    uint32_t parent_pid;
    bool is_kernel_thread;
    uint64_t start_ns; /* since boot, to the clock tick */
    uint64_t initial_sp;
    uint32_t threads;
    uint32_t cpu; /* that it was last on */
};

/* `path` is like "12/stat". */
bool proc_stat_read(int proc_fd, const char *path, struct proc_stat *stat);

/* A task's id in its own pid namespace, by the text of its `status`. 0 if that does not say. */
uint32_t proc_status_inner_id(const char *status);
