#include "capture/bpf/sleepers.h"

/* A visit to one thread costs as much as this many of a full scan. */
enum {
    VISIT_COST = 8
};

/* The freezer of cgroup v1 changes a sleeper's state without waking it. */
enum {
    FULL_SCAN_INTERVAL = 32
};

void sleepers_deinit(struct sleepers *sleepers)
{
    array_deinit(&sleepers->tids);
    array_deinit(&sleepers->kernel_tids);
    array_deinit(&sleepers->others);
}

void sleepers_add(struct sleepers *sleepers, uint32_t tid, uint32_t kernel_tid)
{
    if (!tid)
        return;
    array_push(kernel_tid ? &sleepers->tids : &sleepers->others, tid);
    if (kernel_tid)
        array_push(&sleepers->kernel_tids, kernel_tid);
}

/* A wake-up is marked before the state changes, so the last scan may have seen a thread asleep that
 * was marked just before it began. */
static bool may_have_woken(const struct task_iter_changes *changes, uint32_t kernel_tid,
                           uint32_t scan)
{
    return changes->woken[kernel_tid % TASK_ITER_WAKE_SLOTS].scan + 2 >= scan;
}

static int compare_tids(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

static void take_woken(struct sleepers *sleepers, const struct task_iter_changes *changes,
                       uint32_t scan)
{
    size_t kept = 0;

    for (size_t i = 0; i < sleepers->tids.count; i++) {
        uint32_t tid = sleepers->tids.at[i], kernel_tid = sleepers->kernel_tids.at[i];

        if (may_have_woken(changes, kernel_tid, scan) ||
            (scan + tid) % TASK_ITER_REFRESH_SCANS == 0) {
            array_push(&sleepers->others, tid);
        } else {
            sleepers->tids.at[kept] = tid;
            sleepers->kernel_tids.at[kept++] = kernel_tid;
        }
    }
    sleepers->tids.count = sleepers->kernel_tids.count = kept;
}

void sleepers_clear(struct sleepers *sleepers)
{
    sleepers->tids.count = sleepers->kernel_tids.count = sleepers->others.count = 0;
}

bool sleepers_take_doubt(struct task_iter_changes *changes, uint32_t scans_since_full)
{
    changes->births = 0;
    return __atomic_exchange_n(&changes->has_untold, false, __ATOMIC_SEQ_CST) ||
           scans_since_full >= FULL_SCAN_INTERVAL;
}

bool sleepers_choose(struct sleepers *sleepers, const struct task_iter_changes *changes,
                     uint32_t scan, id_list *visits)
{
    take_woken(sleepers, changes, scan);
    if (sleepers->others.count * VISIT_COST >= sleepers->machine_threads)
        return false;

    /* One that was born during a scan may have been found by it too. */
    *visits = sleepers->others;
    sleepers->others = (id_list){0};
    array_sort(visits, compare_tids);
    array_drop_repeats(visits, );
    return true;
}
