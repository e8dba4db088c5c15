/* When a file's lookups come. */
#include <fcntl.h>

#include "base/clock.h"
#include "symbol/lookup/symbol_queue.h"
#include "unit.h"

/* A file that is held open gets one more address, just after a lookup with this outcome. */
static int64_t seconds_to_second_lookup(struct lookup_outcome outcome)
{
    CLEANUP(symbol_queue_deinit) struct symbol_queue queue = {0};
    struct queued_file *file = symbol_queue_get(&queue, "id", "/bin/program", 0);
    int64_t now_ns = 0, again_ns;

    outcome.cpu_ns = 10 * NS_PER_MS;
    queued_file_postpone(file, outcome, now_ns);
    array_push(&file->addresses, 0x1000);
    symbol_queue_hold(&queue, file, open("/dev/null", O_RDONLY | O_CLOEXEC), -1);
    while (!symbol_queue_next(&queue, now_ns, &again_ns))
        now_ns = again_ns;
    return now_ns / NS_PER_S;
}

static void only_an_old_file_waits_unheld_from_the_start(void **state)
{
    struct lookup_outcome fresh = {.can_be_reopened = true};
    struct lookup_outcome old = {.can_be_reopened = true, .is_old = true};

    assert_int_equal(seconds_to_second_lookup((struct lookup_outcome){0}), 15);
    assert_int_equal(seconds_to_second_lookup(fresh), 15);
    assert_int_equal(seconds_to_second_lookup(old), 120);
}

static void debug_info_that_goes_with_its_file_is_read_while_that_is_held(void **state)
{
    struct lookup_outcome outcome = {.needs_files = true, .can_be_reopened = true, .is_old = true};

    assert_int_equal(seconds_to_second_lookup(outcome), 15);
}

GROUP(symbol_queue, TEST(only_an_old_file_waits_unheld_from_the_start),
      TEST(debug_info_that_goes_with_its_file_is_read_while_that_is_held))
