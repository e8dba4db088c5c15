#include "query/query.h"

#include "profile/merge.h"
#include "query/naming.h"
#include "store/reader.h"

#define MAX_ANSWER_BYTES (256 * MIB)

enum verdict {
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
    ARRAY(uint8_t) verdicts; /* by labels */
};

static void reading_deinit(struct reading *reading)
{
    dictionary_deinit(&reading->dictionary);
    merge_deinit(&reading->merge);
    array_deinit(&reading->verdicts);
}

static void start_dictionary(struct reading *reading, int64_t id)
{
    reading_deinit(reading);
    reading->dictionary_id = id;
    reading->is_broken = false;
    dictionary_init(&reading->dictionary);
    reading->merge = MERGE_BETWEEN(&reading->dictionary, &reading->answer->dictionary);
}

static void merge_rows(struct reading *reading, const struct profile *stored)
{
    struct answer *answer = reading->answer;

    array_extend(&reading->verdicts, reading->dictionary.labels.count);
    profile_each (row, stored) {
        uint8_t *verdict = &reading->verdicts.at[row->key.labels];

        if (*verdict == UNDECIDED)
            *verdict = filter_takes_labels(answer->selector, answer->rights, &reading->dictionary,
                                           row->key.labels)
                           ? TAKEN
                           : LEFT;
        if (*verdict == TAKEN) {
            uint32_t labels = merge_labels(&reading->merge, row->key.labels);

            profile_add(&answer->profile, labels, merge_stack(&reading->merge, row->key.stack),
                        row->amount);
        }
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
    answer->lacks_kind |= in_window && bucket->lacks[answer->kind];
    if (!in_window || bucket->lacks[answer->kind])
        return NULL;

    if (reading->is_broken ||
        error_dismiss(unpack_profile(bucket, answer->kind, &reading->dictionary, &stored))) {
        answer->damaged_buckets++;
        return NULL;
    }
    merge_rows(reading, &stored);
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

    *answer = (struct answer){selector, rights};
    dictionary_init(&answer->dictionary);
    profile_init(&answer->profile);
    if (selector->fleet)
        return error_create(ERROR_UNAVAILABLE,
                            "this profd is not part of a fleet (leave out --fleet)");
    if (!profile_kind_named(selector->kind, &answer->kind))
        return error_create(ERROR_UNAVAILABLE,
                            "this profd does not record %s time (use --kind cpu)", selector->kind);

    if (sources->recorder)
        answer->lacks_present = !recorder_list_recent(sources->recorder, &recent);
    TRY(store_read(sources->store, selector->window, answer->kind, &recent,
                   (struct bucket_visitor){read_bucket, &reading}));
    coverage_finish(&answer->coverage, selector->window, clock_wall_ms());
    /* A pass charges the time since the one before, so wall time lags behind the buckets. */
    answer->recorded_ns = answer->kind == PROFILE_WALL
                              ? (int64_t)answer->counters[COUNTER_PASSES_NS]
                              : answer->coverage.recorded_ms * NS_PER_MS;
    answer->selected = answer->profile.total;

    if (selector->through)
        detail = DETAIL_LINES; /* it may be an inlined function */
    TRY(file_notes_gather(&answer->files, sources, &answer->dictionary, detail));
    naming_apply(&answer->dictionary, &answer->profile, &answer->files, detail);
    filter_stacks(selector, &answer->dictionary, &answer->profile);
    return NULL;
}

void answer_deinit(struct answer *answer)
{
    dictionary_deinit(&answer->dictionary);
    profile_deinit(&answer->profile);
    file_notes_deinit(&answer->files);
    coverage_deinit(&answer->coverage);
}
