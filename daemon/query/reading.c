#include "query/reading.h"

#include <sys/param.h>

#include "profile/unpacker.h"

enum {
    MAX_ANSWER_MIB = 256,
    PROCESSES_KEPT_APART = 1000
};

struct reading {
    struct answer *answer;
    struct needs needs;
    struct unpacker unpacker;
    id_list labels_for; /* the answer's by the unpacker's; 0 if not yet known */
    struct table processes;
    size_t slices_bytes;
};

static void reading_deinit(struct reading *reading)
{
    unpacker_deinit(&reading->unpacker);
    array_deinit(&reading->labels_for);
    table_clear(&reading->processes);
}

/* A week can have millions of short processes, which would each bring their own rows. */
static bool is_pooled(struct reading *reading, uint32_t task)
{
    const struct selector *selector = reading->answer->selector;
    struct task_key key = dictionary_task(&reading->unpacker.dictionary, task)->key;
    uint64_t process = key.boot ^ key.start_ns ^ (uint64_t)key.pid << 42;

    return reading->needs.only_sums && key.pid && !selector->through &&
           selector->mode == MODE_BOTH &&
           table_intern(&reading->processes, &process) >= PROCESSES_KEPT_APART;
}

static uint32_t carry_labels(struct reading *reading, uint32_t id)
{
    struct dictionary *into = &reading->answer->dictionary;
    struct labels labels = *dictionary_labels(&reading->unpacker.dictionary, id);

    if (!is_pooled(reading, labels.of[LABEL_TASK]))
        return merge_labels(&reading->unpacker.merge, id);
    labels.of[LABEL_TASK] = labels.of[LABEL_TID] = labels.of[LABEL_EPISODE] = 0;
    merge_label_values(&reading->unpacker.merge, &labels);
    labels.of[LABEL_TASK] = dictionary_add_task(into, (struct task){.key.pid = TASK_POOLED});
    return dictionary_add_labels(into, &labels);
}

static struct slice *slice_for(struct reading *reading, struct span span)
{
    struct answer *answer = reading->answer;
    int64_t step_ms = reading->needs.step_ms, start_ms = span.since_ms / step_ms * step_ms;
    size_t rank = array_rank(&answer->slices, span.since_ms, start_ms + step_ms - 1);

    if (rank == 0 || answer->slices.at[rank - 1].span.since_ms < start_ms) {
        array_extend(&answer->slices, answer->slices.count + 1);
        memmove(answer->slices.at + rank + 1, answer->slices.at + rank,
                (answer->slices.count - 1 - rank) * sizeof *answer->slices.at);
        answer->slices.at[rank] = (struct slice){span};
        profile_init(&answer->slices.at[rank++].profile);
    }

    struct slice *slice = &answer->slices.at[rank - 1];
    slice->span = (struct span){MIN(slice->span.since_ms, span.since_ms),
                                MAX(slice->span.until_ms, span.until_ms)};
    return slice;
}

/* `slice` may be NULL. */
static void merge_rows(struct reading *reading, const struct profile *stored, struct slice *slice)
{
    size_t slice_bytes = slice ? table_size_bytes(&slice->profile.rows) : 0;

    array_extend(&reading->labels_for, reading->unpacker.dictionary.labels.count);
    profile_each (row, stored) {
        uint32_t *labels = &reading->labels_for.at[row->key.labels];

        if (!*labels && !unpacker_takes(&reading->unpacker, row->key.labels))
            continue;
        *labels = *labels ?: carry_labels(reading, row->key.labels);

        uint32_t stack = merge_stack(&reading->unpacker.merge, row->key.stack);
        profile_add(&reading->answer->profile, *labels, stack, row->amount);
        if (slice)
            profile_add(&slice->profile, *labels, stack, row->amount);
    }
    if (slice)
        reading->slices_bytes += table_size_bytes(&slice->profile.rows) - slice_bytes;
}

static void merge_usage(struct reading *reading, const struct packed_bucket *bucket)
{
    const struct dictionary *dictionary = &reading->unpacker.dictionary;
    AUTO_TABLE struct table usage = TABLE_BY_KEY(struct usage_row);

    if (error_dismiss(unpack_usage(bucket, dictionary, &usage)))
        return;
    for (uint32_t i = 0; i < usage.count; i++) {
        const struct usage_row *row = table_at(&usage, i);

        if (unpacker_takes(&reading->unpacker, row->key) && dictionary_pid(dictionary, row->key))
            usage_add(&reading->answer->usage, &row->usage);
    }
}

static void note_bucket(struct answer *answer, const struct packed_bucket *bucket,
                        struct slice *slice)
{
    bool is_wall = answer->kind == PROFILE_WALL;
    unsigned frequency_hz = is_wall ? bucket->wait_frequency_hz : bucket->frequency_hz;
    int64_t length_ms = bucket->span.until_ms - bucket->span.since_ms;
    /* A pass charges the time since the one before, so wall time lags behind the buckets. */
    int64_t recorded_ns =
        is_wall ? (int64_t)bucket->counters[COUNTER_PASSES_NS] : length_ms * NS_PER_MS;

    coverage_add(&answer->coverage, bucket->span, bucket->run);
    answer->recorded_ns += recorded_ns;
    answer->longest_period_ns = MAX(answer->longest_period_ns, NS_PER_S / (frequency_hz ?: 1));
    answer->longest_bucket_ms = MAX(answer->longest_bucket_ms, length_ms);
    for (size_t counter = 0; counter < COUNTER_COUNT; counter++) {
        answer->counters[counter] += bucket->counters[counter];
        if (slice)
            slice->counters[counter] += bucket->counters[counter];
    }
    if (slice)
        slice->recorded_ns += recorded_ns;
}

static struct error *read_bucket(void *context, const struct packed_bucket *bucket, bool in_window)
{
    struct reading *reading = context;
    struct answer *answer = reading->answer;
    CLEANUP(profile_deinit) struct profile stored;

    profile_init(&stored);
    if (unpacker_advance(&reading->unpacker, bucket)) {
        reading->labels_for.count = 0;
        /* Fine stacks seldom come again. Those of roll-ups are the ones that do. */
        reading->unpacker.merge.repeats_stacks = reading->needs.only_sums && bucket->id > 0;
    }
    answer->lacks_kind |= in_window && packed_bucket_lacks(bucket, answer->kind);
    if (!in_window || packed_bucket_lacks(bucket, answer->kind))
        return NULL;
    if (!unpacker_read_profile(&reading->unpacker, bucket, answer->kind, &stored)) {
        answer->damaged_buckets++;
        return NULL;
    }

    struct slice *slice = reading->needs.step_ms ? slice_for(reading, bucket->span) : NULL;
    merge_rows(reading, &stored, slice);
    if (answer->kind == PROFILE_CPU)
        merge_usage(reading, bucket);
    note_bucket(answer, bucket, slice);

    if (dictionary_size_bytes(&answer->dictionary) + table_size_bytes(&answer->profile.rows) +
            reading->slices_bytes <=
        MAX_ANSWER_MIB * MIB)
        return NULL;
    return error_create(ERROR_LIMIT,
                        "the answer would take over %d MiB (ask about a shorter "
                        "window, or fewer processes)",
                        MAX_ANSWER_MIB);
}

struct error *reading_run(struct store *store, struct plan_wishes wishes,
                          const packed_buckets *recent, struct needs needs, struct answer *answer)
{
    CLEANUP(reading_deinit)
    struct reading reading = {answer,
                              needs,
                              {&answer->dictionary, answer->selector, answer->rights},
                              .processes = TABLE_OF(uint64_t)};

    TRY(store_read(store, wishes, answer->kind, recent,
                   (struct bucket_visitor){read_bucket, &reading}));
    if (reading.processes.count > PROCESSES_KEPT_APART)
        answer->pooled_processes = reading.processes.count - PROCESSES_KEPT_APART;
    return NULL;
}
