#include "profile/fold.h"

#include <math.h>

#include "profile/blur.h"
#include "profile/cut.h"

/* The rows of one process whose stacks differ only in their leaf. Alone, each address of a hot
 * function would be too light to keep. */
struct family {
    struct family_key {
        uint32_t task, caller;
    } key;
    uint64_t weight;
    uint32_t rows;
    float worth;
    bool is_kept;
};

static struct family_key family_of(const struct dictionary *dictionary, const struct row *row)
{
    return (struct family_key){dictionary_labels(dictionary, row->key.labels)->of[LABEL_TASK],
                               dictionary_stack(dictionary, row->key.stack)->caller};
}

static int worthiest_first(const void *left, const void *right, void *unused)
{
    const struct family *a = left, *b = right;

    return COMPARE(b->worth, a->worth) ?: memcmp(&a->key, &b->key, sizeof a->key);
}

/* By weight alone a small process would keep nothing, and by share alone the many that were sampled
 * once would take all the room. */
static void rank_families(struct table *families, const struct dictionary *dictionary,
                          const struct profile *profile, const uint8_t *cut_of)
{
    AUTO_FREE uint64_t *by_task = memory_alloc(dictionary->tasks.count, sizeof *by_task);

    profile_each (row, profile) {
        struct family_key key = family_of(dictionary, row);

        by_task[key.task] += row->amount.weight;
        if (cut_of[row->key.stack] != CUT_FOLDED) {
            struct family *family = table_ensure(families, &key);

            family->weight += row->amount.weight;
            family->rows++;
        }
    }
    for (uint32_t i = 0; i < families->count; i++) {
        struct family *family = table_at(families, i);

        family->worth =
            (float)((double)family->weight / sqrt(sqrt((double)by_task[family->key.task] + 1)));
    }
    table_sort(families, worthiest_first, NULL);
}

/* Returns how many frames and rows that adds. */
static size_t keep_family(struct family *family, const struct dictionary *dictionary,
                          bool *is_paid_for)
{
    size_t cost = family->is_kept ? 0 : family->rows;

    family->is_kept = true;
    for (uint32_t id = family->key.caller; id && !is_paid_for[id];
         id = dictionary_stack(dictionary, id)->caller) {
        is_paid_for[id] = true;
        cost++;
    }
    return cost;
}

/* Up to half of the budget goes to giving each process its heaviest. */
static void choose_families(struct table *families, const struct dictionary *dictionary,
                            size_t budget)
{
    AUTO_FREE bool *is_paid_for = memory_alloc(dictionary->stacks.count, sizeof(bool));
    AUTO_FREE bool *is_served = memory_alloc(dictionary->tasks.count, sizeof(bool));
    size_t spent = 0;

    for (uint32_t i = 0; i < families->count && spent < budget / 2; i++) {
        struct family *family = table_at(families, i);

        if (!is_served[family->key.task])
            spent += keep_family(family, dictionary, is_paid_for);
        is_served[family->key.task] = true;
    }
    for (uint32_t i = 0; i < families->count && spent < budget; i++)
        spent += keep_family(table_at(families, i), dictionary, is_paid_for);
}

static int compare_weights(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)right, *(const uint64_t *)left);
}

/* The weight that the heaviest so many rows exceed; 0 if there are no more than that. */
static uint64_t weight_at_rank(const struct profile *profile, size_t rank)
{
    AUTO_ARRAY ARRAY(uint64_t) weights = {0};

    profile_each (row, profile)
        array_push(&weights, row->amount.weight);
    array_sort(&weights, compare_weights);
    return rank < weights.count ? weights.at[rank] : 0;
}

/* Threads, connections and single waits come and go without end. */
static uint32_t blur_wait(struct merge *merge, uint32_t id)
{
    struct labels labels = *dictionary_labels(merge->from, id);
    bool has_target = labels.of[LABEL_TARGET];

    labels.of[LABEL_TID] = labels.of[LABEL_EPISODE] = labels.of[LABEL_TARGET] = 0;
    merge_label_values(merge, &labels);
    if (has_target)
        labels.of[LABEL_TARGET] = dictionary_add_string(merge->into, CUT_FOLDED_NAME);
    return dictionary_add_labels(merge->into, &labels);
}

static bool stays_whole(struct table *families, const struct dictionary *dictionary,
                        const struct row *row)
{
    struct family_key key = family_of(dictionary, row);
    const struct family *family = table_find(families, &key);

    return !key.caller || (family && family->is_kept);
}

static bool fold_profile(const struct profile *from, enum profile_kind kind, struct merge *merge,
                         struct folding folding, struct profile *into)
{
    CLEANUP(blur_deinit) struct blur blur = blur_begin(merge, folding.inlined_of);
    const struct dictionary *dictionary = merge->from;
    AUTO_FREE uint8_t *cut_of = cut_of_stacks(dictionary);
    AUTO_TABLE struct table families = TABLE_BY_KEY(struct family);
    uint64_t blurred_weight = kind_is_scanned(kind) ? weight_at_rank(from, folding.budget / 2) : 0;
    uint32_t root = 0;

    rank_families(&families, dictionary, from, cut_of);
    choose_families(&families, dictionary, folding.budget);
    profile_each (row, from) {
        if (!stays_whole(&families, dictionary, row))
            blur_consider(&blur, row);
    }
    blur_choose(&blur, folding.budget);

    profile_each (row, from) {
        uint32_t labels = blurred_weight && row->amount.weight <= blurred_weight
                              ? blur_wait(merge, row->key.labels)
                              : merge_labels(merge, row->key.labels);

        if (stays_whole(&families, dictionary, row)) {
            profile_add(into, labels, merge_stack(merge, row->key.stack), row->amount);
        } else {
            uint32_t leaf = blur_leaf(&blur, row);

            root = root ?: cut_add_root(merge->into, CUT_FOLDED);
            profile_add(into, labels, dictionary_add_stack(merge->into, root, leaf), row->amount);
        }
    }
    return root || blurred_weight;
}

bool fold_bucket(const struct bucket *from, struct merge *merge, struct folding folding,
                 struct bucket *into)
{
    bool has_lost = false;

    for (enum profile_kind kind = 0; kind < PROFILE_KIND_COUNT; kind++) {
        if (from->profiles[kind].rows.count)
            has_lost |=
                fold_profile(&from->profiles[kind], kind, merge, folding, &into->profiles[kind]);
    }
    for (uint32_t i = 0; i < from->usage.count; i++) {
        const struct usage_row *row = table_at(&from->usage, i);

        bucket_add_usage(into, merge_labels(merge, row->key), &row->usage);
    }
    memcpy(into->counters, from->counters, sizeof into->counters);
    return has_lost;
}
