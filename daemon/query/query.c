#include "query/query.h"

#include <sys/param.h>

#include "profile/merge.h"
#include "query/naming.h"
#include "store/reader.h"

#define MAX_ANSWER_BYTES (256 * MIB)

enum choice {
    UNDECIDED,
    TAKEN,
    LEFT
};

/* The stored dictionary that is being read into the answer. */
struct reading {
    struct answer *answer;
    int64_t dictionary_id;
    struct dictionary dictionary;
    bool is_broken;
    struct merge merge;
    ARRAY(uint8_t) choices; /* by labels */
};

static void reading_deinit(struct reading *reading)
{
    dictionary_deinit(&reading->dictionary);
    merge_deinit(&reading->merge);
    array_deinit(&reading->choices);
}

static void start_dictionary(struct reading *reading, int64_t id)
{
    reading_deinit(reading);
    reading->dictionary_id = id;
    reading->is_broken = false;
    dictionary_init(&reading->dictionary);
    reading->merge = MERGE_BETWEEN(&reading->dictionary, &reading->answer->dictionary);
}

static bool takes(struct reading *reading, uint32_t labels)
{
    const struct answer *answer = reading->answer;

    array_extend(&reading->choices, reading->dictionary.labels.count);
    if (reading->choices.at[labels] == UNDECIDED)
        reading->choices.at[labels] =
            filter_takes_labels(answer->selector, answer->rights, &reading->dictionary, labels)
                ? TAKEN
                : LEFT;
    return reading->choices.at[labels] == TAKEN;
}

static void merge_rows(struct reading *reading, const struct profile *stored)
{
    profile_each (row, stored) {
        if (takes(reading, row->key.labels)) {
            uint32_t labels = merge_labels(&reading->merge, row->key.labels);

            profile_add(&reading->answer->profile, labels,
                        merge_stack(&reading->merge, row->key.stack), row->amount);
        }
    }
}

static void merge_usage(struct reading *reading, const struct packed_bucket *bucket)
{
    AUTO_TABLE struct table usage = TABLE_BY_KEY(struct usage_row);
    struct answer *answer = reading->answer;

    answer->longest_period_ns = MAX(answer->longest_period_ns, NS_PER_S / bucket->frequency_hz);
    if (error_dismiss(unpack_usage(bucket, &reading->dictionary, &usage)))
        return;
    for (uint32_t i = 0; i < usage.count; i++) {
        const struct usage_row *row = table_at(&usage, i);

        if (takes(reading, row->key) && dictionary_pid(&reading->dictionary, row->key))
            usage_add(&answer->usage, &row->usage);
    }
}

static struct error *read_bucket(void *context, const struct packed_bucket *bucket, bool in_window)
{
    struct reading *reading = context;
    struct answer *answer = reading->answer;
    CLEANUP(profile_deinit) struct profile stored;

    profile_init(&stored);
    if (bucket->dictionary != reading->dictionary_id)
        start_dictionary(reading, bucket->dictionary);
    /* Without a bucket's words, the rest of its dictionary cannot be read either. */
    reading->is_broken =
        reading->is_broken || error_dismiss(unpack_words(bucket, &reading->dictionary));
    answer->lacks_kind |= in_window && packed_bucket_lacks(bucket, answer->kind);
    if (!in_window || packed_bucket_lacks(bucket, answer->kind))
        return NULL;

    if (reading->is_broken ||
        error_dismiss(unpack_profile(bucket, answer->kind, &reading->dictionary, &stored))) {
        answer->damaged_buckets++;
        return NULL;
    }
    merge_rows(reading, &stored);
    if (answer->kind == PROFILE_CPU)
        merge_usage(reading, bucket);
    coverage_add(&answer->coverage, bucket->span, bucket->run);
    for (size_t counter = 0; counter < COUNTER_COUNT; counter++)
        answer->counters[counter] += bucket->counters[counter];

    if (dictionary_size_bytes(&answer->dictionary) + table_size_bytes(&answer->profile.rows) >
        MAX_ANSWER_BYTES) {
        return error_create(ERROR_LIMIT, "the answer would take over 256 MiB (ask about a shorter "
                                         "window, or fewer processes)");
    }
    return NULL;
}

struct error *query_run(const struct sources *sources, const struct selector *selector,
                        struct rights rights, enum detail detail, struct answer *answer)
{
    CLEANUP(packed_buckets_deinit) packed_buckets recent = {0};
    CLEANUP(reading_deinit) struct reading reading = {answer, .dictionary_id = -1};

    *answer = (struct answer){selector, rights, selector->kind};
    dictionary_init(&answer->dictionary);
    profile_init(&answer->profile);
    profile_init(&answer->hidden);
    if (selector->fleet)
        return error_create(ERROR_UNAVAILABLE,
                            "this profd is not part of a fleet (leave out --fleet)");

    if (sources->recorder)
        answer->lacks_present = !recorder_list_recent(sources->recorder, &recent);
    TRY(store_read(sources->store, selector->window, answer->kind, &recent,
                   (struct bucket_visitor){read_bucket, &reading}));
    coverage_finish(&answer->coverage, selector->window, clock_wall_ms());
    if (!kind_is_time(answer->kind))
        answer->coverage.gaps.count = 0; /* nobody expects events outside a burst */
    /* A pass charges the time since the one before, so wall time lags behind the buckets. */
    answer->recorded_ns = answer->kind == PROFILE_WALL
                              ? (int64_t)answer->counters[COUNTER_PASSES_NS]
                              : answer->coverage.recorded_ms * NS_PER_MS;
    answer->selected = answer->profile.total;

    if (selector->through && detail < DETAIL_LINES)
        detail = DETAIL_LINES; /* it may be an inlined function */
    TRY(file_notes_gather(&answer->files, sources, &answer->dictionary, detail));
    naming_apply(&answer->dictionary, &answer->profile, &answer->files, detail);
    filter_stacks(selector, &answer->dictionary, &answer->profile, &answer->hidden);
    return NULL;
}

void answer_deinit(struct answer *answer)
{
    dictionary_deinit(&answer->dictionary);
    profile_deinit(&answer->profile);
    profile_deinit(&answer->hidden);
    file_notes_deinit(&answer->files);
    coverage_deinit(&answer->coverage);
}
