/* When a file's rounds come. */
#include <fcntl.h>

#include "base/clock.h"
#include "symbol/agenda.h"
#include "unit.h"

/* A file that is held open gets one more address, just after a round with this outcome. */
static int64_t seconds_to_second_round(struct lookup_outcome outcome)
{
    CLEANUP(agenda_deinit) struct agenda agenda = {0};
    struct subject *subject = agenda_get(&agenda, "id", "/bin/program", 0);
    int64_t now_ns = 0, again_ns;

    outcome.cpu_ns = 10 * NS_PER_MS;
    subject_rest(subject, outcome, now_ns);
    array_push(&subject->addresses, 0x1000);
    agenda_hold(&agenda, subject, open("/dev/null", O_RDONLY | O_CLOEXEC), -1);
    while (!agenda_next(&agenda, now_ns, &again_ns))
        now_ns = again_ns;
    return now_ns / NS_PER_S;
}

static void only_an_old_file_waits_unheld_from_the_start(void **state)
{
    struct lookup_outcome fresh = {.can_be_reopened = true};
    struct lookup_outcome old = {.can_be_reopened = true, .is_old = true};

    assert_int_equal(seconds_to_second_round((struct lookup_outcome){0}), 15);
    assert_int_equal(seconds_to_second_round(fresh), 15);
    assert_int_equal(seconds_to_second_round(old), 120);
}

static void debug_info_that_goes_with_its_file_is_read_while_that_is_held(void **state)
{
    struct lookup_outcome outcome = {.needs_files = true, .can_be_reopened = true, .is_old = true};

    assert_int_equal(seconds_to_second_round(outcome), 15);
}

GROUP(agenda, TEST(only_an_old_file_waits_unheld_from_the_start),
      TEST(debug_info_that_goes_with_its_file_is_read_while_that_is_held))
