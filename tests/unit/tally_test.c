/* The totals behind Prometheus's series: capped, complete, and never falling. */
#include "record/tally.h"
#include "unit.h"

static void add(struct tally *tally, const char *comm, int64_t time_s, bool in_kernel)
{
    tally_add(tally, &(struct tallied_sample){.comm = comm,
                                              .time_ns = time_s * NS_PER_S,
                                              .weight_ns = 10,
                                              .in_kernel = in_kernel});
}

static void assert_commands(struct tally *tally, const char *wanted)
{
    AUTO_BUFFER struct buffer text = {0};
    struct totals totals;
    tally_read(tally, &totals);
    array_each (command, &totals.commands)
        buffer_printf(&text, "%s %" PRIu64 "+%" PRIu64 ";", command->comm, command->user_ns,
                      command->kernel_ns);
    totals_deinit(&totals);
    assert_string_equal(buffer_string(&text), wanted);
}

static void a_flood_of_names_goes_to_other(void **state)
{
    struct tally *tally = tally_create(2);
    for (int i = 0; i < 10000; i++) {
        AUTO_FREE char *name = memory_format("n%d", i);
        add(tally, name, i / 10, false);
    }
    add(tally, "n1", 1000, true);
    assert_commands(tally, "other 99980+0;n0 10+0;n1 10+10;");
    tally_destroy(tally);
}

static void no_name_makes_a_second_other(void **state)
{
    struct tally *tally = tally_create(2);
    add(tally, "other", 0, false);
    add(tally, "", 0, true);
    assert_commands(tally, "other 10+10;");
    tally_destroy(tally);
}

static void a_command_idle_for_an_hour_gives_way(void **state)
{
    struct tally *tally = tally_create(2);
    add(tally, "busy", 0, false);
    add(tally, "idle", 0, false);
    add(tally, "busy", 3000, false);
    add(tally, "new", 3000, false);
    add(tally, "new", 3700, true);
    add(tally, "idle", 3700, true);
    assert_commands(tally, "other 10+10;busy 20+0;new 0+10;");
    tally_destroy(tally);
}

GROUP(tally, TEST(a_flood_of_names_goes_to_other), TEST(no_name_makes_a_second_other),
      TEST(a_command_idle_for_an_hour_gives_way))
