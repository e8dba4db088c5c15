#include "profile/pack.h"

#include <stdio.h>
#include <sys/param.h>

#include "base/compress.h"
#include "base/hash.h"

uint64_t pack_hash_identity(const char *identity)
{
    return hash_text(identity, 0);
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
    buffer_deinit(&packed->words_copy);
    memory_free(packed->host_labels);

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
    size_t size_bytes = (packed->is_stub ? STORED_STUB_BYTES : BUCKET_BYTES) + packed->words.count +
                        packed->usage.count + packed->totals.count * STORED_TOTAL_BYTES +
                        packed->objects.count * OBJECT_REF_BYTES;

    for (size_t kind = 0; kind < PROFILE_KIND_COUNT; kind++)
        size_bytes += packed->profiles[kind].rows.count;
    return size_bytes;
}

bool packed_bucket_lacks(const struct packed_bucket *packed, enum profile_kind kind)
{
    if (!kind_is_time(kind))
        return packed->profiles[kind].total.samples == 0;
    return packed_bucket_frequency_hz(packed, kind) == 0;
}

/* Takes the bytes. */
static void set_bytes(const struct packed_bucket *packed, struct compress_hints hints,
                      struct buffer *plain, struct buffer *out)
{
    if (packed->is_plain) {
        *out = *plain;
        *plain = (struct buffer){0};
    } else {
        compress_pack_with(hints, plain, out);
    }
}

static void pack_words(struct packed_bucket *packed, const struct dictionary *dictionary,
                       struct words_mark mark)
{
    CLEANUP(words_deinit) struct words words = {0};

    words_put(&words, dictionary, mark, WORDS_ADDED);
    if (words.bytes.count)
        set_bytes(packed,
                  (struct compress_hints){words_prelude(dictionary, mark.strings),
                                          words.column_ends.at[0]},
                  &words.bytes, &packed->words);
}

static void pack_profile(struct packed_bucket *packed, enum profile_kind kind,
                         const struct profile *profile)
{
    struct buffer columns[ROW_COLUMN_COUNT] = {0};
    AUTO_BUFFER struct buffer out = {0};

    packed->profiles[kind].total = profile->total;
    if (profile->rows.count == 0)
        return;

    struct row highest = rows_put(columns, profile);
    buffer_put_uleb(&out, profile->total.samples);
    buffer_put_uleb(&out, profile->total.weight);
    buffer_put_uleb(&out, highest.key.stack);
    buffer_put_uleb(&out, highest.key.labels);
    for (size_t column = 0; column < ROW_COLUMN_COUNT; column++) {
        buffer_put_sized(&out, &columns[column]);
        buffer_deinit(&columns[column]);
    }
    set_bytes(packed, (struct compress_hints){0}, &out, &packed->profiles[kind].rows);
}

static void pack_usage(struct packed_bucket *packed, const struct table *usage)
{
    struct buffer columns[USAGE_COLUMN_COUNT] = {0};
    AUTO_BUFFER struct buffer out = {0};

    if (usage->count == 0)
        return;
    rows_put_usage(columns, usage);
    buffer_put_uleb(&out, usage->count);
    buffer_put_uleb(&out, MEASURE_COUNT);
    for (size_t column = 0; column < USAGE_COLUMN_COUNT; column++) {
        buffer_put(&out, columns[column].at, columns[column].count);
        buffer_deinit(&columns[column]);
    }
    set_bytes(packed, (struct compress_hints){0}, &out, &packed->usage);
}

static int compare_totals(const void *left, const void *right)
{
    const struct process_total *a = left, *b = right;

    return COMPARE(a->pid, b->pid) ?: strcmp(a->comm, b->comm);
}

static void list_totals(struct packed_bucket *packed, const struct profile *profile,
                        const struct dictionary *dictionary)
{
    AUTO_TABLE struct table seen = TABLE_OF(uint64_t);

    profile_each (row, profile) {
        uint32_t pid = dictionary_pid(dictionary, row->key.labels);
        uint32_t comm = dictionary_labels(dictionary, row->key.labels)->of[LABEL_COMM];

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

static struct packed_bucket *pack(const struct bucket *bucket, const struct dictionary *dictionary,
                                  struct words_mark mark, bool is_plain)
{
    struct packed_bucket *packed = packed_bucket_create();

    packed->is_plain = is_plain;
    packed->span = bucket->span;
    packed->has_death = bucket->has_death;
    memcpy(packed->counters, bucket->counters, sizeof packed->counters);
    pack_words(packed, dictionary, mark);
    pack_usage(packed, &bucket->usage);
    for (enum profile_kind kind = 0; kind < PROFILE_KIND_COUNT; kind++)
        pack_profile(packed, kind, &bucket->profiles[kind]);
    return packed;
}

static void list_objects(struct packed_bucket *packed, const struct dictionary *dictionary,
                         struct words_mark mark)
{
    for (uint32_t id = mark.codes; id < dictionary->codes.count; id++)
        array_push(&packed->objects, pack_hash_identity(dictionary_string(
                                         dictionary, dictionary_code(dictionary, id)->identity)));
}

struct packed_bucket *pack_bucket(const struct bucket *bucket, const struct dictionary *dictionary,
                                  struct words_mark mark)
{
    struct packed_bucket *packed = pack(bucket, dictionary, mark, false);

    list_objects(packed, dictionary, mark);
    list_totals(packed, &bucket->profiles[PROFILE_CPU], dictionary);
    return packed;
}

struct packed_bucket *pack_stub(struct span span, const struct profile *cpu,
                                const struct dictionary *dictionary, struct words_mark mark)
{
    struct packed_bucket *packed = packed_bucket_create();

    packed->is_stub = true;
    packed->span = span;
    buffer_put(&packed->words, "",
               1); /* without the segment, it reads as damaged and not as idle */
    list_objects(packed, dictionary, mark);
    if (cpu)
        list_totals(packed, cpu, dictionary);
    return packed;
}

struct packed_bucket *pack_bucket_plain(const struct bucket *bucket,
                                        const struct dictionary *dictionary, struct words_mark mark)
{
    return pack(bucket, dictionary, mark, true);
}
