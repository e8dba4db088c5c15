/* The history keeps to its limits, and gives up the oldest first. */
#include <sys/stat.h>

#include "replay.h"

static uint64_t count_minutes(int64_t since, int64_t until)
{
    return replay_count(
        NULL, (struct question){since * MS_PER_MINUTE, until * MS_PER_MINUTE, &report_ps});
}

static void old_history_goes_and_the_retention_stays(void **state)
{
    struct replay *replay = replay_start(
        (struct replay_options){.bucket_ms = MS_PER_MINUTE, .limits.retention_ms = MS_PER_HOUR});

    for (int minute = 0; minute < 187; minute++) {
        replay_kernel_sample(replay, 7, (struct sample_event){0});
        replay_scan(replay, MS_PER_MINUTE);
    }
    replay_stop(replay);
    assert_int_equal(count_minutes(187 - 60, 187), 60);
    /* A quarter of an hour goes at a time. */
    assert_int_equal(count_minutes(0, 187 - 75), 0);
}

static void a_full_database_drops_its_oldest(void **state)
{
    enum {
        BUCKETS = 60,
        PROCESSES = 500,
        BUCKET_MINUTES = 5
    };
    const size_t max_bytes = 3 * MIB;
    struct replay *replay = replay_start((struct replay_options){
        .bucket_ms = BUCKET_MINUTES * MS_PER_MINUTE, .limits.max_size_bytes = max_bytes});
    char names[PROCESSES][16];
    uint64_t seed = 2;
    struct stat status;

    for (uint32_t bucket = 0; bucket < BUCKETS; bucket++) {
        for (uint32_t i = 0; i < PROCESSES; i++) {
            snprintf(names[i], sizeof names[i], "%015" PRIx64, random_next(&seed) >> 4);
            replay_kernel_sample(replay, 1 + bucket * PROCESSES + i,
                                 (struct sample_event){.comm = names[i], .start_ns = seed >> 1});
        }
        replay_scan(replay, BUCKET_MINUTES * MS_PER_MINUTE);
    }
    replay_stop(replay);
    assert_int_equal(stat(REPLAY_DATABASE, &status), 0);
    assert_in_range(status.st_size, 1, max_bytes);

    /* What is left is whole, and reaches to the end. */
    int64_t end = BUCKETS * BUCKET_MINUTES;
    uint64_t kept = count_minutes(0, end);
    assert_in_range(kept, 3 * PROCESSES, (BUCKETS - 1) * PROCESSES);
    assert_int_equal(kept % PROCESSES, 0);
    assert_int_equal(count_minutes(end - (int64_t)(kept / PROCESSES) * BUCKET_MINUTES, end), kept);
}

GROUP(expiry, TEST(old_history_goes_and_the_retention_stays),
      TEST(a_full_database_drops_its_oldest))
