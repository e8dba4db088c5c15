/* Neither a kill nor a failed write, in roll-ups and expiry either, loses a committed bucket. */
#include <sys/wait.h>
#include <unistd.h>

#include "faults.h"
#include "history.h"

static const struct store_limits busy = {16 * MS_PER_HOUR, 64 * MIB, 20 * MS_PER_MINUTE};

/* Returns how many roll-ups there have been. */
static int64_t live_until_killed(struct history *history, long writes)
{
    int status;
    pid_t child = fork();

    if (child == 0) {
        faults_arm(FAULT_KILL, writes, false);
        history_start(history);
        history_write(history, 100);
        _exit(1);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    history->store = NULL;
    return -history_select("SELECT min(id) FROM dictionaries");
}

static void two_hundred_kills(void **state)
{
    const struct store_limits brief = {160 * MS_PER_MINUTE, 64 * MIB, 20 * MS_PER_MINUTE};
    AUTO_HISTORY struct history *history = history_create(brief);
    uint64_t seed = 4;
    int64_t rollups = 0;

    history_start(history);
    history_stop(history);
    for (int kills = 0; kills < 200; kills++) {
        rollups = live_until_killed(history, random_below(&seed, 160));
        history_check_all(history, history_first_within(history, brief.retention_ms));
    }

    AUTO_FREE bool *has = history_find_pages(history, history->pages[0].span);
    assert_true(rollups > 100 && !has[0]);
}

/* Housekeeping alone: nothing is recorded. */
static void tidy(void)
{
    struct store *store;
    int64_t run, bucket;

    assert_ok(store_open(HISTORY_DATABASE, busy, NULL, &store));
    store_begin_run(store, &(struct run){.host = "", .capture = ""}, &run, &bucket);
    store_wait_until_idle(store);
    assert_ok(store_close(store));
}

/* Half of the time, the disk then stays full. */
static void each_write_of_housekeeping_fails(void **state)
{
    /* With so short a retention, nothing is rolled up yet. */
    AUTO_HISTORY struct history *history =
        history_create((struct store_limits){159 * MS_PER_MINUTE, 64 * MIB});
    AUTO_BUFFER struct buffer untidy = {0};
    long spared = 0;

    history->now_ms += 40 * MS_PER_MINUTE;
    history_start(history);
    history_write(history, 17);
    history_stop(history);
    scratch_read(HISTORY_DATABASE, &untidy);
    for (bool struck = true; struck; spared++) {
        unlink(HISTORY_DATABASE "-wal");
        unlink(HISTORY_DATABASE "-shm");
        scratch_write(HISTORY_DATABASE, untidy.at, untidy.count);
        faults_arm(FAULT_WRITE, spared, spared % 4 > 1);
        tidy();
        struck = faults_disarm();
        history_check_all(history, 0);

        tidy();
        assert_int_equal(history_select("SELECT max(level) + 10 * max(id = 1) FROM dictionaries"),
                         2);
    }
    history_check_all(history, 0);
    assert_in_range(spared, 100, LONG_MAX);
}

static void a_kill_leaves_all_of_a_migration_or_none(void **state)
{
    tidy();

    int64_t all = history_select("SELECT count(*) FROM sqlite_schema");
    long spared = 0;
    for (int status = 1; status; spared++) {
        assert_int_equal(unlink(HISTORY_DATABASE), 0);
        unlink(HISTORY_DATABASE "-wal");
        unlink(HISTORY_DATABASE "-shm");
        if (fork() == 0) {
            faults_arm(FAULT_KILL, spared, false);
            tidy();
            _exit(0);
        }
        assert_true(wait(&status) > 0 && (status == 0 || WTERMSIG(status) == SIGKILL));

        /* A migration that had been left half done would now fail. */
        tidy();
        assert_int_equal(history_select("SELECT count(*) FROM sqlite_schema"), all);
    }
    assert_in_range(spared, 20, LONG_MAX);
}

GROUP(crashes, FAULT_TEST(two_hundred_kills), FAULT_TEST(each_write_of_housekeeping_fails),
      FAULT_TEST(a_kill_leaves_all_of_a_migration_or_none))
