#include "profile/pack.h"

#include <stdio.h>
#include <xxhash.h>

#include "base/compress.h"

struct pack_mark pack_mark_of(const struct dictionary *dictionary)
{
    return (struct pack_mark){
        .strings = pool_count(&dictionary->strings),
        .codes = dictionary->codes.count,
        .frames = dictionary->frames.count,
        .stacks = dictionary->stacks.count,
        .tasks = dictionary->tasks.count,
        .labels = dictionary->labels.count,
    };
}

uint64_t pack_hash_identity(const char *identity)
{
    return XXH3_64bits(identity, strlen(identity));
}

struct packed_bucket *packed_bucket_create(void)
{
    struct packed_bucket *packed = memory_new(struct packed_bucket);

    packed->references = 1;
    for (size_t kind = 0; kind < PROFILE_KIND_COUNT; kind++)
        packed->profiles[kind].totals = TABLE_BY_KEY(struct task_total);
    return packed;
}

struct packed_bucket *packed_bucket_share(struct packed_bucket *packed)
{
    packed->references++;
    return packed;
}

void packed_bucket_release(struct packed_bucket *packed)
{
    if (--packed->references > 0)
        return;
    for (size_t kind = 0; kind < PROFILE_KIND_COUNT; kind++) {
        buffer_deinit(&packed->profiles[kind].rows);
        table_clear(&packed->profiles[kind].totals);
    }
    buffer_deinit(&packed->words);
    buffer_deinit(&packed->usage);
    array_deinit(&packed->tasks);
    array_deinit(&packed->objects);
    free(packed);
}

void packed_buckets_deinit(packed_buckets *list)
{
    array_each (packed, list)
        packed_bucket_release(*packed);
    array_deinit(list);
}

size_t packed_bucket_size_bytes(const struct packed_bucket *packed)
{
    size_t size_bytes = sizeof *packed + packed->words.capacity + packed->usage.capacity +
                        array_size_bytes(&packed->tasks);

    for (size_t kind = 0; kind < PROFILE_KIND_COUNT; kind++) {
        size_bytes += packed->profiles[kind].rows.capacity;
        size_bytes += table_size_bytes(&packed->profiles[kind].totals);
    }
    return size_bytes;
}

bool packed_bucket_lacks(const struct packed_bucket *packed, enum profile_kind kind)
{
    if (!kind_is_time(kind))
        return packed->profiles[kind].total.samples == 0;
    return (kind == PROFILE_CPU ? packed->frequency_hz : packed->wait_frequency_hz) == 0;
}

static void put_frames(struct buffer *out, const struct dictionary *dictionary, uint32_t first)
{
    uint32_t name = 0;

    buffer_put_uleb(out, dictionary->frames.count - first);
    for (uint32_t id = first; id < dictionary->frames.count; id++) {
        const struct frame *frame = dictionary_frame(dictionary, id);

        buffer_put_uleb(out, frame->code);
        buffer_put_uleb(out, frame->address);
        buffer_put_sleb(out, (int64_t)frame->name - name);
        buffer_put_uleb(out, frame->file);
        buffer_put_uleb(out, frame->line);
        buffer_put_uleb(out, frame->flags);
        buffer_put_uleb(out, frame->offset);
        name = frame->name;
    }
}

/* New stacks come in chains, so most callers are "the one before". Kept in a column of their own,
 * those compress to almost nothing. */
static void put_stacks(struct buffer *out, const struct dictionary *dictionary, uint32_t first)
{
    buffer_put_uleb(out, dictionary->stacks.count - first);
    for (uint32_t id = first; id < dictionary->stacks.count; id++)
        buffer_put_uleb(out, id - 1 - dictionary_stack(dictionary, id)->caller);

    uint32_t before = 0;
    for (uint32_t id = first; id < dictionary->stacks.count; id++) {
        uint32_t frame = dictionary_stack(dictionary, id)->frame;

        buffer_put_sleb(out, (int64_t)frame - before);
        before = frame;
    }
}

static void put_words(struct buffer *out, const struct dictionary *dictionary,
                      struct pack_mark mark)
{
    struct pack_mark end = pack_mark_of(dictionary);

    if (memcmp(&mark, &end, sizeof mark) == 0)
        return;

    buffer_put_uleb(out, end.strings - mark.strings);
    for (uint32_t id = mark.strings; id < end.strings; id++)
        buffer_put_string(out, dictionary_string(dictionary, id));

    buffer_put_uleb(out, end.codes - mark.codes);
    for (uint32_t id = mark.codes; id < end.codes; id++) {
        const struct code *code = dictionary_code(dictionary, id);

        buffer_put_uleb(out, code->kind);
        buffer_put_uleb(out, code->identity);
        buffer_put_uleb(out, code->path);
    }

    put_frames(out, dictionary, mark.frames);
    put_stacks(out, dictionary, mark.stacks);

    buffer_put_uleb(out, end.labels - mark.labels);
    buffer_put_uleb(out, LABEL_COUNT);
    for (uint32_t id = mark.labels; id < end.labels; id++) {
        for (size_t label = 0; label < LABEL_COUNT; label++)
            buffer_put_uleb(out, dictionary_labels(dictionary, id)->of[label]);
    }
}

static void list_tasks(struct packed_bucket *packed, const struct dictionary *dictionary,
                       struct pack_mark mark)
{
    for (uint32_t id = mark.tasks; id < dictionary->tasks.count; id++)
        array_push(&packed->tasks, (struct packed_task){id, *dictionary_task(dictionary, id), ""});

    for (uint32_t id = mark.labels; id < dictionary->labels.count; id++) {
        const struct labels *labels = dictionary_labels(dictionary, id);

        if (labels->of[LABEL_TASK] < mark.tasks)
            continue;
        struct packed_task *task = &packed->tasks.at[labels->of[LABEL_TASK] - mark.tasks];
        if (!task->comm[0]) {
            snprintf(task->comm, sizeof task->comm, "%s",
                     dictionary_string(dictionary, labels->of[LABEL_COMM]));
        }
    }
}

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left, *b = right;

    return COMPARE(a->key.stack, b->key.stack) ?: COMPARE(a->key.labels, b->key.labels);
}

/* How far the variance is above that of equal weights, in eighths. Nearly always 0. */
static uint64_t unevenness(struct amount amount)
{
    double ratio = amount.variance * (double)amount.samples / (double)(amount.weight ?: 1) /
                   (double)(amount.weight ?: 1);

    return ratio > 1 ? (uint64_t)(8 * (ratio - 1) + 0.5) : 0;
}

static void put_rows(struct buffer *out, const struct profile *profile)
{
    uint32_t count = profile->rows.count;

    if (count == 0)
        return;

    AUTO_FREE struct row *rows = memory_copy(profile->rows.records, count * sizeof *rows);
    qsort(rows, count, sizeof *rows, compare_rows);

    buffer_put_uleb(out, count);
    for (uint32_t i = 0; i < count; i++)
        buffer_put_uleb(out, rows[i].key.stack - (i ? rows[i - 1].key.stack : 0));
    for (uint32_t i = 0; i < count; i++)
        buffer_put_sleb(out, (int64_t)rows[i].key.labels - (i ? rows[i - 1].key.labels : 0));
    for (uint32_t i = 0; i < count; i++)
        buffer_put_uleb(out, rows[i].amount.samples);
    for (uint32_t i = 0; i < count; i++)
        buffer_put_uleb(out, rows[i].amount.weight);
    for (uint32_t i = 0; i < count; i++)
        buffer_put_uleb(out, unevenness(rows[i].amount));
}

static void pack_profile(struct packed_profile *packed, const struct profile *profile)
{
    AUTO_BUFFER struct buffer plain = {0};

    packed->total = profile->total;
    put_rows(&plain, profile);
    compress_pack(&plain, &packed->rows);
}

static void pack_usage(struct buffer *packed, const struct table *usage)
{
    const struct usage_row *rows = (const struct usage_row *)usage->records;
    AUTO_BUFFER struct buffer out = {0};

    if (usage->count == 0)
        return;
    buffer_put_uleb(&out, usage->count);
    buffer_put_uleb(&out, MEASURE_COUNT);
    for (uint32_t i = 0; i < usage->count; i++)
        buffer_put_sleb(&out, (int64_t)rows[i].key - (i ? rows[i - 1].key : 0));
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
        for (uint32_t i = 0; i < usage->count; i++)
            buffer_put_uleb(&out, rows[i].usage.of[measure]);
    }
    compress_pack(&out, packed);
}

static void total_by_task(struct packed_profile *packed, const struct profile *profile,
                          const struct dictionary *dictionary)
{
    profile_each (row, profile) {
        uint32_t task = dictionary_labels(dictionary, row->key.labels)->of[LABEL_TASK];
        struct task_total *total = table_ensure(&packed->totals, &task);

        amount_add(&total->amount, row->amount);
        if (dictionary_leaf_kind(dictionary, row->key.stack) == CODE_KERNEL)
            total->kernel_weight += row->amount.weight;
    }
}

struct packed_bucket *pack_bucket(const struct bucket *bucket, const struct dictionary *dictionary,
                                  struct pack_mark mark)
{
    struct packed_bucket *packed = packed_bucket_create();
    AUTO_BUFFER struct buffer plain = {0};

    packed->span = bucket->span;
    memcpy(packed->counters, bucket->counters, sizeof packed->counters);
    put_words(&plain, dictionary, mark);
    compress_pack(&plain, &packed->words);
    list_tasks(packed, dictionary, mark);
    for (uint32_t id = mark.codes; id < dictionary->codes.count; id++)
        array_push(&packed->objects, pack_hash_identity(dictionary_string(
                                         dictionary, dictionary_code(dictionary, id)->identity)));
    pack_usage(&packed->usage, &bucket->usage);
    for (size_t kind = 0; kind < PROFILE_KIND_COUNT; kind++)
        pack_profile(&packed->profiles[kind], &bucket->profiles[kind]);
    total_by_task(&packed->profiles[PROFILE_CPU], &bucket->profiles[PROFILE_CPU], dictionary);
    return packed;
}
