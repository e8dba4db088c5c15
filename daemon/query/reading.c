#include "query/reading.h"

#include <sys/param.h>

#include "base/memory_budget.h"
#include "profile/remainder.h"
#include "profile/unpacker.h"

enum {
    PROCESSES_KEPT_APART = 1000
};

#define LEFT_OUT UINT32_MAX

struct reading {
    struct answer *answer;
    struct needs needs;
    struct unpacker unpacker;
    id_list labels_for; /* the answer's by the unpacker's; 0 if not yet known */
    struct table processes;
    const struct packed_bucket *seen;
    const struct query_deadline *deadline;

    /* Of the last bucket that was no crowd. */
    struct span span;
    bool is_counted, has_wanted_pool;
};

static void reading_deinit(struct reading *reading)
{
    unpacker_deinit(&reading->unpacker);
    array_deinit(&reading->labels_for);
    table_clear(&reading->processes);
}

static uint32_t processes_kept_apart(struct needs needs)
{
    return needs.only_stacks ? 1 : PROCESSES_KEPT_APART;
}

/* A week can have millions of short processes, which would each bring their own rows. */
static bool is_pooled(struct reading *reading, uint32_t task)
{
    const struct selector *selector = reading->answer->selector;
    struct task_key key = dictionary_task(&reading->unpacker.dictionary, task)->key;
    uint64_t process = key.boot ^ key.start_ns ^ (uint64_t)key.pid << 42;

    return reading->needs.only_sums && key.pid && key.pid != TASK_POOLED && !selector->through &&
           selector->mode == MODE_BOTH &&
           table_intern(&reading->processes, &process) >= processes_kept_apart(reading->needs);
}

static uint32_t carry_labels(struct reading *reading, uint32_t id)
{
    struct dictionary *into = &reading->answer->dictionary;
    struct labels labels = *dictionary_labels(&reading->unpacker.dictionary, id);
    bool pools = is_pooled(reading, labels.of[LABEL_TASK]);

    /* These are the ones that every answer's envelope reads. */
    if (reading->needs.only_stacks)
        labels = (struct labels){{[LABEL_TASK] = labels.of[LABEL_TASK],
                                  [LABEL_COMM] = labels.of[LABEL_COMM],
                                  [LABEL_IOWAIT] = labels.of[LABEL_IOWAIT]}};
    if (pools)
        crowd_pool_labels(&labels, 0);
    merge_label_values(&reading->unpacker.merge, &labels);
    if (pools)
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
        answer->slices.at[rank] = (struct slice){.span = span};
        profile_init(&answer->slices.at[rank++].profile);
    }

    struct slice *slice = &answer->slices.at[rank - 1];
    slice->span = (struct span){MIN(slice->span.since_ms, span.since_ms),
                                MAX(slice->span.until_ms, span.until_ms)};
    return slice;
}

/* The answer's labels for the unpacker's, or LEFT_OUT. */
static inline uint32_t labels_for(struct reading *reading, uint32_t id)
{
    uint32_t *known = &reading->labels_for.at[id];

    if (!*known)
        *known = unpacker_takes(&reading->unpacker, id) ? carry_labels(reading, id) : LEFT_OUT;
    return *known;
}

/* Without its callers, but with the mark of a cut. */
static uint32_t merge_without_callers(struct merge *merge, uint32_t stack)
{
    uint32_t root = stack;

    while (dictionary_stack(merge->from, root)->caller)
        root = dictionary_stack(merge->from, root)->caller;
    root = dictionary_leaf_kind(merge->from, root) == CODE_CUT ? merge_stack(merge, root) : 0;
    return merge_stack_top(merge, stack, root);
}

/* The row has the answer's labels, and the unpacker's stack. `slice` may be NULL. */
static void merge_row(struct reading *reading, struct row row, struct slice *slice)
{
    struct profile *profile = &reading->answer->profile;
    bool drops_callers = reading->needs.without_stacks && !reading->answer->selector->through;

    row.key.stack = (drops_callers ? merge_without_callers : merge_stack)(&reading->unpacker.merge,
                                                                          row.key.stack);
    if (reading->needs.only_stacks && reading->unpacker.merge.repeats_stacks)
        profile_repeat(profile, row);
    else
        profile_add(profile, row.key.labels, row.key.stack, row.amount);
    if (slice)
        profile_add(&slice->profile, row.key.labels, row.key.stack, row.amount);
}

static bool is_blurred(const struct dictionary *dictionary, uint32_t labels)
{
    return !dictionary_labels(dictionary, labels)->of[LABEL_TID] &&
           dictionary_pid(dictionary, labels) != TASK_POOLED;
}

/* Neighbours that have become alike are added up first, which is far cheaper. */
static void merge_rows(struct reading *reading, struct rows rows, struct slice *slice)
{
    struct row sum = {.key.labels = LEFT_OUT};
    bool may_be_blurred =
        kind_is_scanned(reading->answer->kind) && reading->unpacker.dictionary_id < 0;

    array_extend(&reading->labels_for, reading->unpacker.dictionary.labels.count);
    while (rows_next(&rows) && memory_budget_allows(0)) {
        uint32_t labels = labels_for(reading, rows.row.key.labels);

        if (labels == LEFT_OUT)
            continue;
        if (may_be_blurred && is_blurred(&reading->unpacker.dictionary, rows.row.key.labels))
            reading->answer->blurred_ns += rows.row.amount.weight;
        if (labels != sum.key.labels || rows.row.key.stack != sum.key.stack) {
            if (sum.key.labels != LEFT_OUT)
                merge_row(reading, sum, slice);
            sum = (struct row){{labels, rows.row.key.stack}};
        }
        amount_add(&sum.amount, rows.row.amount);
    }
    if (sum.key.labels != LEFT_OUT)
        merge_row(reading, sum, slice);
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
    unsigned frequency_hz = packed_bucket_frequency_hz(bucket, answer->kind);
    int64_t length_ms = bucket->span.until_ms - bucket->span.since_ms;
    /* A scan charges the time since the one before, so wall time lags behind the buckets. */
    int64_t recorded_ns = kind_is_scanned(answer->kind)
                              ? (int64_t)bucket->counters[COUNTER_SCANNED_NS]
                              : length_ms * NS_PER_MS;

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

static bool has_wanted_pool(const struct unpacker *unpacker)
{
    for (uint32_t id = 1; id < unpacker->dictionary.labels.count; id++) {
        if (dictionary_pid(&unpacker->dictionary, id) == TASK_POOLED &&
            unpacker_selects(unpacker, id))
            return true;
    }
    return false;
}

static bool wants_crowd(void *context, const struct roster *roster)
{
    struct reading *reading = context;
    struct answer *answer = reading->answer;

    if (!reading->is_counted)
        return false;
    if (reading->unpacker.takes_pools) {
        answer->pooled_processes +=
            kind_is_ticked(answer->kind) ? roster->cpu_processes : roster->wall_processes;
        return false;
    }
    return answer->selector->values[SELECT_PID] ? roster_has(roster, answer->selector)
                                                : reading->has_wanted_pool;
}

/* For the sake of one fine bucket, a roll-up's lack of detail is not worth it. */
static void note_damage(struct reading *reading, const struct packed_bucket *bucket)
{
    struct answer *answer = reading->answer;
    dictionary_ids *ids = &answer->damaged_dictionaries;

    answer->damaged_buckets++;
    if (bucket->is_crowd)
        return;
    coverage_add_damaged(&answer->coverage, bucket->span);
    if ((bucket->id < 0 || reading->unpacker.is_broken) &&
        (!ids->count || ids->at[ids->count - 1] != bucket->dictionary))
        array_push(ids, bucket->dictionary);
}

static void merge_bucket(struct reading *reading, const struct packed_bucket *bucket,
                         bool in_window)
{
    struct answer *answer = reading->answer;
    bool is_lacking = packed_bucket_lacks(bucket, answer->kind);
    struct rows rows;
    bool is_read = in_window && !is_lacking &&
                   unpacker_open_rows(&reading->unpacker, bucket, answer->kind, &rows);
    if (in_window && !is_lacking && !is_read)
        note_damage(reading, bucket);
    if (!bucket->is_crowd) {
        answer->lacks_kind |= in_window && is_lacking;
        reading->span = bucket->span;
        reading->is_counted = is_read;
        reading->has_wanted_pool = is_read && bucket->id < 0 && has_wanted_pool(&reading->unpacker);
    }
    if (!is_read)
        return;

    struct slice *slice = reading->needs.step_ms ? slice_for(reading, reading->span) : NULL;
    merge_rows(reading, rows, slice);
    if (kind_is_ticked(answer->kind))
        merge_usage(reading, bucket);
    if (!bucket->is_crowd)
        note_bucket(answer, bucket, slice);
}

static struct error *read_bucket(void *context, const struct packed_bucket *bucket, bool in_window)
{
    struct reading *reading = context;

    TRY(query_deadline_check(reading->deadline));
    TRY(memory_budget_check(packed_bucket_unpacked_bytes(bucket)));
    if (unpacker_advance(&reading->unpacker, bucket)) {
        reading->labels_for.count = 0;
        /* Fine stacks seldom come again. Those of roll-ups are the ones that do. */
        reading->unpacker.merge.repeats_stacks = reading->needs.only_sums && bucket->id > 0;
    }

    struct packed_bucket *rest =
        in_window && reading->seen && reading->seen->id == bucket->id
            ? remainder_of(bucket, reading->seen, &reading->unpacker.dictionary)
            : NULL;
    merge_bucket(reading, rest ?: bucket, in_window);
    if (rest)
        packed_bucket_release(rest);
    return memory_budget_check(answer_report_bytes(reading->answer));
}

struct error *reading_run(const struct sources *sources, struct plan_options options,
                          const packed_buckets *recent, struct needs needs, struct joiner *joiner,
                          struct answer *answer)
{
    /* Only a crowd as a whole says how many processes its pools stand for. */
    bool takes_pools = needs.only_sums && kind_is_time(answer->kind) && answer->rights.full &&
                       !selector_is_narrow(answer->selector);
    CLEANUP(reading_deinit)
    struct reading reading = {.answer = answer,
                              .needs = needs,
                              .unpacker = {.into = &answer->dictionary,
                                           .selector = answer->selector,
                                           .rights = answer->rights,
                                           .takes_pools = takes_pools},
                              .processes = TABLE_OF(uint64_t),
                              .seen = sources->seen,
                              .deadline = &sources->deadline};

    reading.unpacker.merge.joiner = joiner;
    TRY(store_read(sources->store, options, answer->kind, recent,
                   (struct bucket_visitor){read_bucket, &reading, wants_crowd}));
    if (reading.processes.count > processes_kept_apart(needs))
        answer->pooled_processes += reading.processes.count - processes_kept_apart(needs);
    return NULL;
}
