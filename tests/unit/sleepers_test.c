/* A scan leaves out only threads that cannot have moved. */
#include "capture/bpf/sleepers.h"
#include "unit.h"

enum {
    THREADS = 1000,
    KERNEL_OFFSET = 50000, /* as in a container */
    FIRST_SCAN = 10,
};

static struct task_iter_changes changes;

static struct sleepers after_full_scan(void)
{
    struct sleepers sleepers = {.machine_threads = THREADS};

    changes = (struct task_iter_changes){0};
    for (uint32_t tid = 1; tid <= THREADS; tid++)
        sleepers_add(&sleepers, tid, tid + KERNEL_OFFSET);
    return sleepers;
}

static void wake(uint32_t tid, uint32_t scan)
{
    changes.woken[(tid + KERNEL_OFFSET) % TASK_ITER_WAKE_SLOTS].scan = scan;
}

static void the_woken_and_the_new_are_visited_once(void **state)
{
    CLEANUP(sleepers_deinit) struct sleepers sleepers = after_full_scan();
    AUTO_ARRAY id_list visits = {0};

    wake(3, FIRST_SCAN - 2);
    wake(5, FIRST_SCAN - 1); /* it may have looked asleep for a moment after that */
    wake(7, FIRST_SCAN);
    sleepers_add(&sleepers, 2000, 0);
    sleepers_add(&sleepers, 2000, 0);
    assert_true(sleepers_choose(&sleepers, &changes, FIRST_SCAN + 1, &visits));
    assert_int_equal(visits.count, 3);
    assert_memory_equal(visits.at, ((uint32_t[]){5, 7, 2000}), 3 * sizeof *visits.at);
    assert_int_equal(sleepers.tids.count, THREADS - 2);
}

static void all_are_scanned_if_many_woke(void **state)
{
    CLEANUP(sleepers_deinit) struct sleepers sleepers = after_full_scan();
    AUTO_ARRAY id_list visits = {0};

    for (uint32_t tid = 1; tid <= THREADS / 2; tid++)
        wake(tid, FIRST_SCAN);
    assert_false(sleepers_choose(&sleepers, &changes, FIRST_SCAN + 1, &visits));
}

static void all_are_scanned_once_after_an_untold_change(void **state)
{
    changes = (struct task_iter_changes){.births = TASK_ITER_MAX_BIRTHS + 1, .has_untold = true};
    assert_true(sleepers_take_doubt(&changes, 1));
    assert_int_equal(changes.births, 0);
    assert_false(sleepers_take_doubt(&changes, 1));
}

static void all_are_scanned_now_and_then(void **state)
{
    changes = (struct task_iter_changes){0};
    assert_false(sleepers_take_doubt(&changes, 31));
    assert_true(sleepers_take_doubt(&changes, 32));
}

GROUP(sleepers, TEST(the_woken_and_the_new_are_visited_once), TEST(all_are_scanned_if_many_woke),
      TEST(all_are_scanned_once_after_an_untold_change), TEST(all_are_scanned_now_and_then))
