/* Chooses the threads that a scan visits. Most threads of most machines sleep for minutes, and the
 * scheduler says which have been woken. While few have, the others are listed without a visit. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "capture/bpf/task_iter.h"

/* It starts zeroed. */
struct sleepers {
    id_list tids, kernel_tids; /* of those that need no visit until they are woken */
    id_list others;            /* for the next scan to visit */
    uint32_t machine_threads;  /* as of the last full scan */
};

void sleepers_deinit(struct sleepers *sleepers);

/* Each thread that a scan finds, or that is born, must be added for the next scan. `kernel_tid` is
 * 0 unless it was still, and will stay so until it is woken. */
void sleepers_add(struct sleepers *sleepers, uint32_t tid, uint32_t kernel_tid);

/* Whether a thread may have changed that was neither woken nor added. Each scan asks once. */
bool sleepers_take_doubt(struct task_iter_changes *changes, uint32_t scans_since_full);

/* Moves those that need a visit to `visits`, and leaves those that are surely still. Returns false
 * if a scan of all threads would cost less. */
bool sleepers_choose(struct sleepers *sleepers, const struct task_iter_changes *changes,
                     uint32_t scan, id_list *visits);

/* Before a scan of all threads. */
void sleepers_clear(struct sleepers *sleepers);
