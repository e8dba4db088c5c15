/* Neither a kill nor a failed write, in roll-ups and expiry either, loses a committed bucket. */
#include <sys/wait.h>
#include <unistd.h>

#include "annals.h"
#include "faults.h"

static const struct store_limits busy = {16 * MS_PER_HOUR, 64 * MIB, 20 * MS_PER_MINUTE};

/* Returns how many roll-ups there have been. */
static int64_t live_until_killed(struct annals *annals, long writes)
{
    int status;
    pid_t child = fork();

    if (child == 0) {
        faults_arm(FAULT_KILL, writes, false);
        annals_start(annals);
        annals_write(annals, 100);
        _exit(1);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    annals->store = NULL;
    return -annals_select("SELECT min(id) FROM dictionaries");
}

static void two_hundred_kills(void **state)
{
    const struct store_limits brief = {160 * MS_PER_MINUTE, 64 * MIB, 20 * MS_PER_MINUTE};
    AUTO_ANNALS struct annals *annals = annals_create(brief);
    uint64_t seed = 4;
    int64_t rollups = 0;

    annals_start(annals);
    annals_stop(annals);
    for (int kills = 0; kills < 200; kills++) {
        rollups = live_until_killed(annals, random_below(&seed, 160));
        annals_check_all(annals, annals_first_within(annals, brief.retention_ms));
    }

    AUTO_FREE bool *has = annals_find_pages(annals, annals->pages[0].span);
    assert_true(rollups > 100 && !has[0]);
}

/* Housekeeping alone: nothing is recorded. */
static void tidy(void)
{
    struct store *store;
    int64_t run, bucket;

    assert_ok(store_open(ANNALS_DATABASE, busy, NULL, &store));
    store_begin_run(store, &(struct run){.host = "", .capture = ""}, &run, &bucket);
    store_wait_until_idle(store);
    assert_ok(store_close(store));
}

/* Half of the time, the disk then stays full. */
static void each_write_of_housekeeping_fails(void **state)
{
    /* With so short a retention, nothing is rolled up yet. */
    AUTO_ANNALS struct annals *annals =
        annals_create((struct store_limits){159 * MS_PER_MINUTE, 64 * MIB});
    AUTO_BUFFER struct buffer untidy = {0};
    long spared = 0;

    annals->now_ms += 40 * MS_PER_MINUTE;
    annals_start(annals);
    annals_write(annals, 17);
    annals_stop(annals);
    scratch_read(ANNALS_DATABASE, &untidy);
    for (bool struck = true; struck; spared++) {
        unlink(ANNALS_DATABASE "-wal");
        unlink(ANNALS_DATABASE "-shm");
        scratch_write(ANNALS_DATABASE, untidy.at, untidy.count);
        faults_arm(FAULT_WRITE, spared, spared % 4 > 1);
        tidy();
        struck = faults_disarm();
        annals_check_all(annals, 0);

        tidy();
        assert_int_equal(annals_select("SELECT max(level) + 10 * max(id = 1) FROM dictionaries"),
                         2);
    }
    annals_check_all(annals, 0);
    assert_in_range(spared, 100, LONG_MAX);
}

static void a_kill_leaves_all_of_a_migration_or_none(void **state)
{
    tidy();

    int64_t all = annals_select("SELECT count(*) FROM sqlite_schema");
    long spared = 0;
    for (int status = 1; status; spared++) {
        assert_int_equal(unlink(ANNALS_DATABASE), 0);
        unlink(ANNALS_DATABASE "-wal");
        unlink(ANNALS_DATABASE "-shm");
        if (fork() == 0) {
            faults_arm(FAULT_KILL, spared, false);
            tidy();
            _exit(0);
        }
        assert_true(wait(&status) > 0 && (status == 0 || WTERMSIG(status) == SIGKILL));

        /* A migration that had been left half done would now fail. */
        tidy();
        assert_int_equal(annals_select("SELECT count(*) FROM sqlite_schema"), all);
    }
    assert_in_range(spared, 20, LONG_MAX);
}

GROUP(crashes, FAULT_TEST(two_hundred_kills), FAULT_TEST(each_write_of_housekeeping_fails),
      FAULT_TEST(a_kill_leaves_all_of_a_migration_or_none))
