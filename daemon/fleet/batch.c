#include "fleet/batch.h"

#include "symbol/naming.h"

struct batching {
    struct batch *batch;
    struct unpacker unpacker;
};

static void bucket_deinit_rows(struct batch_bucket *bucket)
{
    for (enum profile_kind kind = 0; kind < PROFILE_KIND_COUNT; kind++)
        array_deinit(&bucket->rows[kind]);
}

static bool copy_rows(struct unpacker *unpacker, const struct packed_bucket *packed,
                      enum profile_kind kind, struct batch_bucket *bucket)
{
    struct rows rows;

    if (!unpacker_open_rows(unpacker, packed, kind, &rows))
        return false;
    while (rows_next(&rows)) {
        uint32_t labels = merge_labels(&unpacker->merge, rows.row.key.labels);

        array_push(&bucket->rows[kind],
                   (struct row){{labels, merge_stack(&unpacker->merge, rows.row.key.stack)},
                                rows.row.amount});
    }
    if (kind_is_time(kind) || bucket->rows[kind].count)
        bucket->frequencies_hz[kind] = packed_bucket_frequency_hz(packed, kind);
    return true;
}

static struct error *take_bucket(void *self, const struct packed_bucket *packed, bool in_window)
{
    struct batching *batching = self;
    struct batch_bucket bucket = {.id = packed->id, .span = packed->span};
    bool is_whole = true;

    unpacker_advance(&batching->unpacker, packed);
    if (packed->id < batching->batch->stretch.first)
        return NULL;
    memcpy(bucket.counters, packed->counters, sizeof bucket.counters);
    for (enum profile_kind kind = 0; kind < PROFILE_KIND_COUNT; kind++)
        is_whole = is_whole && copy_rows(&batching->unpacker, packed, kind, &bucket);
    if (is_whole)
        array_push(&batching->batch->buckets, bucket);
    else
        bucket_deinit_rows(&bucket);
    batching->batch->damaged_buckets += !is_whole;
    return NULL;
}

struct error *batch_read(struct batch *batch, struct store *store, int64_t after,
                         unsigned max_buckets)
{
    struct batching batching = {batch, {.into = &batch->dictionary}};

    *batch = (struct batch){0};
    dictionary_init(&batch->dictionary);

    struct error *error = spool_read(store, after, max_buckets, &batch->stretch,
                                     (struct bucket_visitor){take_bucket, &batching});
    unpacker_deinit(&batching.unpacker);
    return error;
}

struct error *batch_name(struct batch *batch, struct debug_info_sources sources)
{
    CLEANUP(debug_info_set_deinit) struct debug_info_set files = {0};

    TRY(debug_info_set_gather(&files, sources, &batch->dictionary, DETAIL_LINES));

    AUTO_FREE uint32_t *stack_for = naming_apply(&batch->dictionary, &files, DETAIL_LINES, true);
    array_each (bucket, &batch->buckets) {
        for (enum profile_kind kind = 0; kind < PROFILE_KIND_COUNT; kind++) {
            array_each (row, &bucket->rows[kind])
                row->key.stack = stack_for[row->key.stack];
        }
    }
    return NULL;
}

void batch_deinit(struct batch *batch)
{
    array_each (bucket, &batch->buckets)
        bucket_deinit_rows(bucket);
    array_deinit(&batch->buckets);
    dictionary_deinit(&batch->dictionary);
}
