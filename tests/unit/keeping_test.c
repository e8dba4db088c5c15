/* What pins and the limits keep, and what goes with the history that expires. */
#include <sys/stat.h>
#include <unistd.h>

#include "annals.h"
#include "store/pins.h"
#include "store/sql.h"

static bool has_only(const struct annals *annals, uint32_t page)
{
    AUTO_FREE bool *has = annals_find_pages(annals, annals->pages[page].span);
    uint32_t count = 0;

    for (uint32_t other = 0; other < annals->count; other++)
        count += has[other];
    return has[page] && count == 1;
}

static bool has_page(const struct annals *annals, uint32_t page)
{
    AUTO_FREE bool *has = annals_find_pages(annals, annals->pages[page].span);

    return has[page];
}

static void outlast(struct store_limits limits, uint32_t pages)
{
    AUTO_ANNALS struct annals *annals = annals_create(limits);

    annals_start(annals);
    annals_write(annals, 12);
    assert_ok(annals_pin(annals, "incident", annals_span(annals, 6, 7)));
    annals_stop(annals);
    annals_start(annals);
    annals_write(annals, pages);
    assert_true(has_only(annals, 6) && has_only(annals, 7));
    assert_true(!has_page(annals, 0) && !has_page(annals, 11));

    assert_ok(pins_remove(annals->store, "incident"));
    annals_write(annals, pages / 2);
    assert_false(has_page(annals, 6));
    annals_stop(annals);
}

static void a_pin_outlasts_the_retention(void **state)
{
    outlast((struct store_limits){3 * MS_PER_HOUR, 64 * MIB, 20 * MS_PER_MINUTE}, 110);
}

static void a_pin_outlasts_the_size_cap(void **state)
{
    outlast((struct store_limits){30 * MS_PER_DAY, 2400 * KIB, MS_PER_DAY}, 400);
}

static void a_late_pin_keeps_the_roll_up_and_says_so(void **state)
{
    AUTO_ANNALS struct annals *annals =
        annals_create((struct store_limits){3 * MS_PER_HOUR, 64 * MIB, 20 * MS_PER_MINUTE});
    CLEANUP(pin_list_deinit) pin_list pins = {0};

    annals_start(annals);
    annals_write(annals, 40);
    assert_ok(annals_pin(annals, "late", annals_span(annals, 6, 7)));
    assert_ok(annals_pin(annals, "timely", annals_span(annals, 36, 37)));
    annals_write(annals, 110);
    assert_ok(pins_list(annals->store, &pins));
    assert_true(pins.count == 2 && !pins.at[0].is_fine && pins.at[1].is_fine);
    assert_error(pins_add(annals->store, "gone", annals_span(annals, 20, 21)), ERROR_UNAVAILABLE,
                 "no history");
    assert_error(pins_add(annals->store, "late", annals_span(annals, 140, 141)), ERROR_INVALID,
                 "already");
    annals_stop(annals);
    annals_check_all(annals, annals_first_within(annals, annals->limits.retention_ms));
}

static void pins_take_half_of_the_cap_at_most(void **state)
{
    AUTO_ANNALS struct annals *annals =
        annals_create((struct store_limits){2 * MS_PER_HOUR, 8 * MIB});
    CLEANUP(pin_list_deinit) pin_list pins = {0};
    struct error *refusal = NULL;

    annals->storm_every = 1;
    annals_start(annals);
    while (!refusal) {
        AUTO_FREE char *name = memory_format("%u", annals->count);

        annals_write(annals, 8);
        refusal =
            annals_pin(annals, name, annals_span(annals, annals->count - 8, annals->count - 1));
    }
    assert_error(refusal, ERROR_LIMIT, "over half of the 8");
    assert_ok(pins_list(annals->store, &pins));
    assert_int_equal(pins.count, annals->count / 8 - 1);
    assert_in_range(annals_select("SELECT sum(bytes) FROM (SELECT DISTINCT id, bytes FROM pinned)"),
                    3 * MIB, 4 * MIB);
    annals_stop(annals);
}

static void submit_code(struct store *store, const char *identity, size_t pieces, uint64_t *seed)
{
    AUTO_BUFFER struct buffer notes = {0};
    kept_code_list code = {0};

    buffer_put_string(&notes, "notes");
    while (code.count < pieces) {
        struct kept_code piece = {random_next(seed) >> 1, 1};

        while (piece.packed.count < 2 * KIB)
            buffer_put_uleb(&piece.packed, random_next(seed));
        array_push(&code, piece);
    }
    store_submit_notes(store, identity, identity, &notes, &code);
}

static void keep_code(struct store *store, const char *identity, size_t pieces, uint64_t *seed)
{
    submit_code(store, identity, pieces, seed);
    store_wait_until_idle(store);
}

static uint64_t size_of(const char *path)
{
    struct stat status;

    assert_int_equal(stat(path, &status), 0);
    return (uint64_t)status.st_size;
}

static void the_cap_holds_with_wal_and_code_and_detail_goes_first(void **state)
{
    AUTO_ANNALS struct annals *annals =
        annals_create((struct store_limits){30 * MS_PER_DAY, 8 * MIB, MS_PER_DAY});
    uint64_t seed = 5, most = 0;

    annals->storm_every = 1;
    annals_start(annals);
    while (annals->count < 130) {
        annals_write(annals, 1);
        keep_code(annals->store, "program", annals->count % 60 ? 10 : 1500, &seed);

        uint64_t size_bytes = size_of(ANNALS_DATABASE) + size_of(ANNALS_DATABASE "-wal") +
                              size_of(ANNALS_DATABASE "-shm");
        most = MAX(most, size_bytes);
    }
    assert_in_range(most, 5 * MIB, 8 * MIB);
    assert_true(has_page(annals, 0));
    assert_false(has_only(annals, 0));
    assert_true(has_only(annals, 125));
    assert_true(annals_select("SELECT count(*) FROM code") > 0);
    annals_stop(annals);
}

static void a_reader_that_stays_does_not_take_the_wal_past_the_cap(void **state)
{
    AUTO_ANNALS struct annals *annals = annals_create((struct store_limits){MS_PER_DAY, 8 * MIB});
    struct sql reader;
    uint64_t seed = 7;

    annals->jobs = job_health_create();
    annals_start(annals);
    annals_write(annals, 1);
    sql_open(&reader, ANNALS_DATABASE, SQLITE_OPEN_READONLY);
    sql_script(&reader, "BEGIN; SELECT count(*) FROM buckets");
    submit_code(annals->store, "program", 3500, &seed);

    while (!job_health_read(annals->jobs, JOB_STORAGE).problem[0] &&
           store_health(annals->store).size_bytes <= 8 * MIB)
        usleep(1000);

    struct job_state storage = job_health_read(annals->jobs, JOB_STORAGE);
    assert_non_null(strstr(storage.problem, "end that reader"));
    assert_in_range(store_health(annals->store).size_bytes, 7 * MIB, 8 * MIB);
    sql_close(&reader);
    annals_stop(annals);
    job_health_destroy(annals->jobs);
    annals_check_all(annals, 0);
}

static void a_pin_keeps_its_code_when_space_is_short(void **state)
{
    AUTO_ANNALS struct annals *annals =
        annals_create((struct store_limits){30 * MS_PER_DAY, 2600 * KIB, MS_PER_DAY});
    uint64_t seed = 7;

    annals_start(annals);
    annals_write(annals, 1);
    assert_ok(annals_pin(annals, "incident", annals->pages[0].span));
    submit_code(annals->store, "program", 40, &seed);
    annals_write(annals, 400);
    assert_false(has_page(annals, 20));
    assert_int_equal(annals_select("SELECT count(*) FROM code"), 40);
    annals_stop(annals);
}

static void files_code_marks_and_runs_go_with_their_history(void **state)
{
    AUTO_ANNALS struct annals *annals =
        annals_create((struct store_limits){3 * MS_PER_HOUR, 64 * MIB});
    const char *counts =
        "SELECT (SELECT count(*) FROM objects) * 1000 + (SELECT count(*) FROM code) * 100"
        " + (SELECT count(*) FROM marks) * 10 + (SELECT count(*) FROM runs)";
    uint64_t seed = 6;
    int64_t id;

    annals_start(annals);
    keep_code(annals->store, "program", 1, &seed);
    keep_code(annals->store, "never sampled again", 2, &seed);
    assert_ok(marks_add(annals->store, annals->now_ms, "old", &id));
    annals_write(annals, 10);
    annals_stop(annals);
    annals->now_ms += MS_PER_HOUR;
    annals_start(annals);
    assert_ok(marks_add(annals->store, annals->now_ms - 1, "while it was stopped", &id));
    annals_write(annals, 60);
    assert_ok(marks_add(annals->store, annals->now_ms, "new", &id));
    assert_int_equal(annals_select(counts), 2332);

    annals_write(annals, 60);
    annals_stop(annals);
    assert_int_equal(annals_select(counts), 1111);
}

/* A month ahead, and back again. */
static void a_wrong_clock_takes_no_later_mark_with_it(void **state)
{
    AUTO_ANNALS struct annals *annals = annals_create((struct store_limits){MS_PER_HOUR, 64 * MIB});
    int64_t id;

    annals->now_ms += 30 * MS_PER_DAY;
    annals_start(annals);
    annals_step_clock(annals, -30 * MS_PER_DAY);
    annals_write(annals, 10);
    annals_step_clock(annals, MS_PER_HOUR);
    assert_ok(marks_add(annals->store, annals->now_ms - MS_PER_MINUTE, "in a gap", &id));
    annals_write(annals, 24);
    annals_stop(annals);
    assert_false(has_page(annals, 0));
    assert_int_equal(annals_select("SELECT count(*) FROM marks"), 1);
}

GROUP(keeping, TEST(a_pin_outlasts_the_retention), TEST(a_pin_outlasts_the_size_cap),
      TEST(a_pin_keeps_its_code_when_space_is_short),
      TEST(a_late_pin_keeps_the_roll_up_and_says_so), TEST(pins_take_half_of_the_cap_at_most),
      TEST(the_cap_holds_with_wal_and_code_and_detail_goes_first),
      TEST(a_reader_that_stays_does_not_take_the_wal_past_the_cap),
      TEST(files_code_marks_and_runs_go_with_their_history),
      TEST(a_wrong_clock_takes_no_later_mark_with_it))
