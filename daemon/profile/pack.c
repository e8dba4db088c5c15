#include "profile/pack.h"

#include <stdio.h>
#include <sys/param.h>
#include <xxhash.h>

#include "base/compress.h"
#include "profile/rows.h"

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

uint64_t pack_mark_sum(struct pack_mark mark)
{
    return (uint64_t)mark.strings + mark.codes + mark.frames + mark.stacks + mark.tasks +
           mark.labels;
}

uint64_t pack_hash_identity(const char *identity)
{
    return XXH3_64bits(identity, strlen(identity));
}

struct packed_bucket *packed_bucket_create(void)
{
    struct packed_bucket *packed = memory_new(struct packed_bucket);

    packed->references = 1;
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
    for (size_t kind = 0; kind < PROFILE_KIND_COUNT; kind++)
        buffer_deinit(&packed->profiles[kind].rows);
    buffer_deinit(&packed->words);
    buffer_deinit(&packed->usage);
    array_deinit(&packed->totals);
    array_deinit(&packed->objects);
    memory_free(packed);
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
                        array_size_bytes(&packed->totals);

    for (size_t kind = 0; kind < PROFILE_KIND_COUNT; kind++)
        size_bytes += packed->profiles[kind].rows.capacity;
    return size_bytes;
}

size_t packed_bucket_stored_bytes(const struct packed_bucket *packed)
{
    enum {
        BUCKET_BYTES = 400,
        OBJECT_REF_BYTES = 20
    };
    size_t size_bytes = BUCKET_BYTES + packed->words.count + packed->usage.count +
                        packed->totals.count * STORED_TOTAL_BYTES +
                        packed->objects.count * OBJECT_REF_BYTES;

    for (size_t kind = 0; kind < PROFILE_KIND_COUNT; kind++)
        size_bytes += packed->profiles[kind].rows.count;
    return size_bytes;
}

size_t packed_bucket_unpacked_bytes(const struct packed_bucket *packed)
{
    enum {
        BYTES_PER_PLAIN_BYTE = 8 /* a stack is two bytes there, and a word or two here */
    };

    return BYTES_PER_PLAIN_BYTE * compress_plain_bytes(&packed->words);
}

bool packed_bucket_lacks(const struct packed_bucket *packed, enum profile_kind kind)
{
    if (!kind_is_time(kind))
        return packed->profiles[kind].total.samples == 0;
    return packed_bucket_frequency_hz(packed, kind) == 0;
}

static void put_columns(struct buffer *out, struct buffer *columns, size_t count)
{
    for (size_t column = 0; column < count; column++) {
        buffer_put_sized(out, &columns[column]);
        buffer_deinit(&columns[column]);
    }
}

static bool is_kin(const struct dictionary *dictionary, const struct frame *frame, struct frame kin)
{
    kin = layout_move_frame(dictionary, kin, frame->address - kin.address);
    kin.line = frame->line;
    return memcmp(&kin, frame, sizeof kin) == 0;
}

static void put_frames(struct buffer *out, const struct dictionary *dictionary, uint32_t first)
{
    AUTO_FREE uint32_t *last_named = memory_alloc(pool_count(&dictionary->strings), sizeof first);
    AUTO_FREE uint64_t *last_address = memory_alloc(dictionary->codes.count, sizeof *last_address);
    struct buffer columns[FRAMES_COLUMN_COUNT] = {0};
    uint32_t name = 0;

    for (uint32_t id = 1; id < first; id++)
        last_named[dictionary_frame(dictionary, id)->name] = id;
    for (uint32_t id = first; id < dictionary->frames.count; id++) {
        const struct frame *frame = dictionary_frame(dictionary, id);
        uint32_t kin_id = last_named[frame->name];
        const struct frame *kin = dictionary_frame(dictionary, kin_id);

        last_named[frame->name] = id;
        buffer_put_uleb(&columns[FRAMES_LINE], frame->line);
        if (is_kin(dictionary, frame, *kin)) {
            buffer_put_uleb(&columns[FRAMES_KIN], id - kin_id);
            buffer_put_sleb(&columns[FRAMES_STEP], (int64_t)(frame->address - kin->address));
            continue;
        }
        buffer_put_uleb(&columns[FRAMES_KIN], 0);
        buffer_put_uleb(&columns[FRAMES_SOURCE], frame->code);
        buffer_put_uleb(&columns[FRAMES_SOURCE], frame->file);
        buffer_put_uleb(&columns[FRAMES_SOURCE], frame->flags);
        buffer_put_sleb(&columns[FRAMES_NAME], (int64_t)frame->name - name);
        buffer_put_sleb(&columns[FRAMES_ADDRESS],
                        (int64_t)(frame->address - last_address[frame->code]));
        buffer_put_uleb(&columns[FRAMES_OFFSET], frame->offset);
        name = frame->name;
        last_address[frame->code] = frame->address;
    }
    buffer_put_uleb(out, dictionary->frames.count - first);
    put_columns(out, columns, FRAMES_COLUMN_COUNT);
}

/* New stacks come in chains, so most callers are "the one before". Kept in a column of their own,
 * those compress to almost nothing. */
static void put_stacks(struct buffer *out, const struct dictionary *dictionary,
                       struct pack_mark mark)
{
    buffer_put_uleb(out, dictionary->stacks.count - mark.stacks);
    for (uint32_t id = mark.stacks; id < dictionary->stacks.count; id++)
        buffer_put_uleb(out, id - 1 - dictionary_stack(dictionary, id)->caller);

    uint32_t before = 0, fresh = mark.frames;
    for (uint32_t id = mark.stacks; id < dictionary->stacks.count; id++) {
        uint32_t frame = dictionary_stack(dictionary, id)->frame;

        buffer_put_uleb(out, frame == fresh        ? LEAF_IS_NEW
                             : frame == before + 1 ? LEAF_FOLLOWS
                                                   : LEAF_BY_ID + frame);
        fresh = MAX(fresh, frame + 1);
        before = frame;
    }
}

static void put_tasks(struct buffer *out, const struct dictionary *dictionary, uint32_t first)
{
    const struct task *begin = dictionary_task(dictionary, first - 1) + 1;
    const struct task *end = begin + (dictionary->tasks.count - first);

    buffer_put_uleb(out, (uint64_t)(end - begin));
    for (const struct task *task = begin; task < end; task++) {
        buffer_put_sleb(out, (int64_t)task->parent - task[-1].parent);
        buffer_put_uleb(out, task->key.exec_count);
        buffer_put_sleb(out, (int64_t)(task->key.boot - task[-1].key.boot));
        buffer_put_sleb(out, (int64_t)task->key.pid - task[-1].key.pid);
    }
    for (const struct task *task = begin; task < end; task++)
        buffer_put_sleb(out, (int64_t)(task->key.start_ns - task[-1].key.start_ns));
}

/* Most differ from the one before in a value or two. */
static void put_labels(struct buffer *out, const struct dictionary *dictionary, uint32_t first)
{
    struct labels before = {0};

    buffer_put_uleb(out, dictionary->labels.count - first);
    for (uint32_t id = first; id < dictionary->labels.count; id++) {
        struct labels labels = layout_mask_labels(dictionary, *dictionary_labels(dictionary, id));
        uint64_t changed = 0;

        for (enum label label = 0; label < LABEL_COUNT; label++)
            changed |= (uint64_t)(labels.of[label] != before.of[label]) << label;
        buffer_put_uleb(out, changed);
        if (changed >> LABEL_TASK & 1)
            buffer_put_sleb(out, (int64_t)labels.of[LABEL_TASK] - before.of[LABEL_TASK]);
        for (enum label label = LABEL_TASK + 1; label < LABEL_COUNT; label++) {
            if (changed >> label & 1)
                buffer_put_uleb(out, labels.of[label]);
        }
        before = labels;
    }
}

static void pack_words(struct buffer *packed, const struct dictionary *dictionary,
                       struct pack_mark mark)
{
    struct pack_mark end = pack_mark_of(dictionary);
    AUTO_BUFFER struct buffer out = {0};

    if (memcmp(&mark, &end, sizeof mark) == 0)
        return;

    buffer_put_uleb(&out, pack_mark_sum(mark));
    buffer_put_uleb(&out, end.strings - mark.strings);
    for (uint32_t id = mark.strings; id < end.strings; id++)
        buffer_put_string(&out, dictionary_string(dictionary, id));

    size_t text_bytes = out.count;
    buffer_put_uleb(&out, end.codes - mark.codes);
    for (uint32_t id = mark.codes; id < end.codes; id++) {
        const struct code *code = dictionary_code(dictionary, id);

        buffer_put_uleb(&out, code->kind);
        buffer_put_uleb(&out, code->identity);
        buffer_put_uleb(&out, code->path);
    }

    put_frames(&out, dictionary, mark.frames);
    put_stacks(&out, dictionary, mark);
    put_tasks(&out, dictionary, mark.tasks);
    put_labels(&out, dictionary, mark.labels);
    compress_pack_with(
        (struct compress_hints){layout_prelude(dictionary, mark.strings), text_bytes}, &out,
        packed);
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
    uint32_t count = profile->rows.count, last_labels = 0;
    struct buffer columns[ROW_COLUMN_COUNT] = {0};
    struct row before = {0};

    if (count == 0)
        return;

    AUTO_FREE struct row *rows = memory_copy(profile->rows.records, count * sizeof *rows);
    qsort(rows, count, sizeof *rows, compare_rows);
    for (const struct row *row = rows; row < rows + count; before = *row++) {
        buffer_put_uleb(&columns[ROW_STACK], row->key.stack - before.key.stack);
        buffer_put_sleb(&columns[ROW_LABELS], (int64_t)row->key.labels - before.key.labels);
        buffer_put_uleb(&columns[ROW_SAMPLES], row->amount.samples);
        layout_put_amount(&columns[ROW_WEIGHT], row->amount.weight);
        buffer_put_uleb(&columns[ROW_UNEVENNESS], unevenness(row->amount));
        last_labels = MAX(last_labels, row->key.labels);
    }

    buffer_put_uleb(out, profile->total.samples);
    buffer_put_uleb(out, profile->total.weight);
    buffer_put_uleb(out, before.key.stack);
    buffer_put_uleb(out, last_labels);
    put_columns(out, columns, ROW_COLUMN_COUNT);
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
        for (uint32_t i = 0; i < usage->count; i++) {
            if (measure <= MEASURE_SYSTEM_NS)
                layout_put_amount(&out, rows[i].usage.of[measure]);
            else
                buffer_put_uleb(&out, rows[i].usage.of[measure]);
        }
    }
    compress_pack(&out, packed);
}

static int compare_totals(const void *left, const void *right)
{
    const struct process_total *a = left, *b = right;

    return COMPARE(a->pid, b->pid) ?: strcmp(a->comm, b->comm);
}

/* Pooled processes have theirs in their crowd. */
static void list_totals(struct packed_bucket *packed, const struct profile *profile,
                        const struct dictionary *dictionary)
{
    AUTO_TABLE struct table seen = TABLE_OF(uint64_t);

    profile_each (row, profile) {
        uint32_t pid = dictionary_pid(dictionary, row->key.labels);
        uint32_t comm = dictionary_labels(dictionary, row->key.labels)->of[LABEL_COMM];

        if (pid == TASK_POOLED)
            continue;

        uint32_t rank = table_intern(&seen, &(uint64_t){(uint64_t)pid << 32 | comm});
        array_extend(&packed->totals, (size_t)rank + 1);

        struct process_total *total = &packed->totals.at[rank];
        if (!total->comm[0])
            snprintf(total->comm, sizeof total->comm, "%s", dictionary_string(dictionary, comm));
        total->pid = pid;
        total->samples += row->amount.samples;
        total->cpu_ns += row->amount.weight;
        if (dictionary_leaf_kind(dictionary, row->key.stack) == CODE_KERNEL)
            total->kernel_ns += row->amount.weight;
    }
    /* Rows that come in order fill the database's pages. */
    array_sort(&packed->totals, compare_totals);
}

struct packed_bucket *pack_bucket(const struct bucket *bucket, const struct dictionary *dictionary,
                                  struct pack_mark mark)
{
    struct packed_bucket *packed = packed_bucket_create();

    packed->span = bucket->span;
    memcpy(packed->counters, bucket->counters, sizeof packed->counters);
    pack_words(&packed->words, dictionary, mark);
    for (uint32_t id = mark.codes; id < dictionary->codes.count; id++)
        array_push(&packed->objects, pack_hash_identity(dictionary_string(
                                         dictionary, dictionary_code(dictionary, id)->identity)));
    pack_usage(&packed->usage, &bucket->usage);
    for (size_t kind = 0; kind < PROFILE_KIND_COUNT; kind++)
        pack_profile(&packed->profiles[kind], &bucket->profiles[kind]);
    list_totals(packed, &bucket->profiles[PROFILE_CPU], dictionary);
    return packed;
}
