#include "profile/pack.h"

#include <inttypes.h>

#include "base/compress.h"
#include "base/cursor.h"

static struct error *damaged(const struct packed_bucket *packed)
{
    return error_create(ERROR_CORRUPT, "bucket %" PRId64 " is damaged", packed->id);
}

/* Reads an id that is stored as its distance from the one before. */
static uint32_t take_step(struct cursor *in, uint32_t *id, uint32_t count)
{
    uint64_t next = *id + (uint64_t)cursor_sleb(in);

    if (next >= count)
        cursor_fail(in);
    *id = in->failed ? 0 : (uint32_t)next;
    return *id;
}

static void take_strings(struct cursor *in, struct dictionary *dictionary)
{
    for (uint32_t count = cursor_count(in); count > 0; count--) {
        const char *text = cursor_string(in);

        if (!text_is_utf8(text))
            cursor_fail(in);
        pool_append(&dictionary->strings, text, strlen(text) + 1);
    }
}

static void take_codes(struct cursor *in, struct dictionary *dictionary)
{
    for (uint32_t count = cursor_count(in); count > 0; count--) {
        struct code code;

        code.kind = cursor_index(in, CODE_KIND_COUNT);
        code.identity = cursor_index(in, pool_count(&dictionary->strings));
        code.path = cursor_index(in, pool_count(&dictionary->strings));
        table_append(&dictionary->codes, &code);
    }
}

static void take_frames(struct cursor *in, struct dictionary *dictionary)
{
    uint32_t strings = pool_count(&dictionary->strings);
    uint32_t name = 0;

    for (uint32_t count = cursor_count(in); count > 0; count--) {
        struct frame frame;

        frame.code = cursor_index(in, dictionary->codes.count);
        frame.address = cursor_uleb(in);
        frame.name = take_step(in, &name, strings);
        frame.file = cursor_index(in, strings);
        frame.line = cursor_index(in, UINT32_MAX);
        frame.flags = cursor_index(in, UINT32_MAX);
        frame.offset = cursor_index(in, UINT32_MAX);
        table_append(&dictionary->frames, &frame);
    }
}

static void take_stacks(struct cursor *in, struct dictionary *dictionary)
{
    uint32_t first = dictionary->stacks.count;
    uint32_t end = first + cursor_count(in);
    uint32_t frame = 0;

    for (uint32_t id = first; id < end; id++)
        table_append(&dictionary->stacks, &(struct stack){.caller = id - 1 - cursor_index(in, id)});
    for (uint32_t id = first; id < end; id++) {
        struct stack *stack = table_at(&dictionary->stacks, id);

        stack->frame = take_step(in, &frame, dictionary->frames.count);
    }
}

static void take_labels(struct cursor *in, struct dictionary *dictionary)
{
    const uint64_t limits[] = {
        [LABEL_IS_NUMBER] = UINT64_MAX,
        [LABEL_IS_STRING] = pool_count(&dictionary->strings),
        [LABEL_IS_TASK] = dictionary->tasks.count,
    };
    uint32_t count = cursor_count(in);
    uint32_t stored = cursor_index(in, LABEL_COUNT + 1); /* older buckets may have fewer */

    for (; count > 0; count--) {
        struct labels labels = {0};

        for (enum label label = 0; label < stored; label++)
            labels.of[label] = cursor_index(in, limits[label_type_of(label)]);
        table_append(&dictionary->labels, &labels);
    }
}

struct error *unpack_words(const struct packed_bucket *packed, struct dictionary *dictionary)
{
    AUTO_BUFFER struct buffer plain = {0};

    /* The store hands over all of a dictionary's tasks at once, so some may be known already. */
    array_each (task, &packed->tasks) {
        if (task->id > dictionary->tasks.count || task->task.parent >= task->id)
            return damaged(packed);
        if (task->id == dictionary->tasks.count)
            table_append(&dictionary->tasks, &task->task);
    }

    if (!compress_unpack(&packed->words, &plain))
        return damaged(packed);
    if (plain.count == 0)
        return NULL;

    struct cursor in = cursor_over(plain.at, plain.count);
    take_strings(&in, dictionary);
    take_codes(&in, dictionary);
    take_frames(&in, dictionary);
    take_stacks(&in, dictionary);
    take_labels(&in, dictionary);
    return in.failed || in.left ? damaged(packed) : NULL;
}

struct error *unpack_profile(const struct packed_bucket *packed, enum profile_kind kind,
                             const struct dictionary *dictionary, struct profile *profile)
{
    const struct packed_profile *source = &packed->profiles[kind];
    AUTO_BUFFER struct buffer plain = {0};

    assert(profile->rows.count == 0);
    if (!compress_unpack(&source->rows, &plain))
        return damaged(packed);

    struct cursor in = cursor_over(plain.at, plain.count);
    uint32_t count = plain.count ? cursor_count(&in) : 0;
    for (uint32_t i = 0, stack = 0; i < count; i++) {
        stack += cursor_index(&in, dictionary->stacks.count - stack);
        table_append(&profile->rows, &(struct row){.key.stack = stack});
    }

    struct row *rows = (struct row *)profile->rows.records;
    for (uint32_t i = 0, labels = 0; i < count; i++)
        rows[i].key.labels = take_step(&in, &labels, dictionary->labels.count);
    for (uint32_t i = 0; i < count; i++)
        rows[i].amount.samples = cursor_uleb(&in);
    for (uint32_t i = 0; i < count; i++)
        rows[i].amount.weight = cursor_uleb(&in);
    for (uint32_t i = 0; i < count; i++) {
        struct amount *amount = &rows[i].amount;

        amount->variance = (1 + (double)cursor_uleb(&in) / 8) * (double)amount->weight *
                           (double)amount->weight / (double)(amount->samples ?: 1);
        amount_add(&profile->total, *amount);
    }

    bool adds_up = profile->total.samples == source->total.samples &&
                   profile->total.weight == source->total.weight;
    return in.failed || in.left || !adds_up ? damaged(packed) : NULL;
}

struct error *unpack_usage(const struct packed_bucket *packed, const struct dictionary *dictionary,
                           struct table *usage)
{
    AUTO_BUFFER struct buffer plain = {0};

    assert(usage->count == 0);
    if (!compress_unpack(&packed->usage, &plain))
        return damaged(packed);
    if (plain.count == 0)
        return NULL;

    struct cursor in = cursor_over(plain.at, plain.count);
    uint32_t count = cursor_count(&in);
    uint32_t stored = cursor_index(&in, MEASURE_COUNT + 1); /* older buckets may have fewer */
    for (uint32_t i = 0, labels = 0; i < count; i++)
        table_append(usage, &(struct usage_row){take_step(&in, &labels, dictionary->labels.count)});
    for (enum measure measure = 0; measure < stored; measure++) {
        for (uint32_t i = 0; i < count; i++)
            ((struct usage_row *)table_at(usage, i))->usage.of[measure] = cursor_uleb(&in);
    }
    return in.failed || in.left ? damaged(packed) : NULL;
}
