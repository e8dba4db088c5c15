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

static bool is_ascii(const char *text, size_t length)
{
    uint64_t bits = 0, word;
    size_t i = 0;

    for (; i + sizeof word <= length; i += sizeof word) {
        memcpy(&word, text + i, sizeof word);
        bits |= word;
    }
    for (; i < length; i++)
        bits |= (uint8_t)text[i];
    return !(bits & UINT64_C(0x8080808080808080));
}

static void take_strings(struct cursor *in, struct dictionary *dictionary)
{
    for (uint32_t count = cursor_count(in); count > 0; count--) {
        const char *text = cursor_string(in);
        size_t length = strlen(text);

        if (!is_ascii(text, length) && !text_is_utf8(text))
            cursor_fail(in);
        pool_append(&dictionary->strings, text, length + 1);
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
    uint32_t strings = pool_count(&dictionary->strings), count = cursor_count(in);
    struct frame *frame = table_extend(&dictionary->frames, count);

    for (uint32_t name = 0; count > 0; count--, frame++) {
        frame->code = cursor_index(in, dictionary->codes.count);
        frame->address = cursor_uleb(in);
        frame->name = take_step(in, &name, strings);
        frame->file = cursor_index(in, strings);
        frame->line = cursor_index(in, UINT32_MAX);
        frame->flags = cursor_index(in, UINT32_MAX);
        frame->offset = cursor_index(in, UINT32_MAX);
    }
}

static void take_stacks(struct cursor *in, struct dictionary *dictionary)
{
    uint32_t first = dictionary->stacks.count, count = cursor_count(in);
    struct stack *stacks = table_extend(&dictionary->stacks, count);

    for (uint32_t i = 0; i < count; i++)
        stacks[i].caller = first + i - 1 - cursor_index(in, first + i);
    for (uint32_t i = 0, frame = 0; i < count; i++)
        stacks[i].frame = take_step(in, &frame, dictionary->frames.count);
}

static void take_tasks(struct cursor *in, struct dictionary *dictionary)
{
    for (uint32_t count = cursor_count(in); count > 0; count--) {
        uint32_t before = dictionary->tasks.count - 1;
        struct task task = *dictionary_task(dictionary, before);

        task.parent = before - cursor_index(in, dictionary->tasks.count);
        task.key.exec_count = cursor_index(in, UINT64_MAX);
        task.key.boot += (uint64_t)cursor_sleb(in);
        task.key.pid += (uint32_t)cursor_sleb(in);
        task.key.start_ns += (uint64_t)cursor_sleb(in);
        table_append(&dictionary->tasks, &task);
    }
}

static void take_labels(struct cursor *in, struct dictionary *dictionary)
{
    const uint64_t limits[] = {
        [LABEL_IS_NUMBER] = UINT64_MAX,
        [LABEL_IS_STRING] = pool_count(&dictionary->strings),
        [LABEL_IS_TASK] = dictionary->tasks.count,
    };

    for (uint32_t count = cursor_count(in); count > 0; count--) {
        struct labels labels = *dictionary_labels(dictionary, dictionary->labels.count - 1);

        for (uint32_t changed = cursor_index(in, 1 << LABEL_COUNT); changed;
             changed &= changed - 1) {
            enum label label = (enum label)__builtin_ctz(changed);

            labels.of[label] = cursor_index(in, limits[label_type_of(label)]);
        }
        table_append(&dictionary->labels, &labels);
    }
}

struct error *unpack_words(const struct packed_bucket *packed, struct dictionary *dictionary,
                           struct buffer *plain)
{
    if (!compress_unpack(&packed->words, plain))
        return damaged(packed);
    if (plain->count == 0)
        return NULL;

    struct cursor in = cursor_over(plain->at, plain->count);
    if (cursor_uleb(&in) != pack_mark_sum(pack_mark_of(dictionary)))
        return damaged(packed);
    take_strings(&in, dictionary);
    take_codes(&in, dictionary);
    take_frames(&in, dictionary);
    take_stacks(&in, dictionary);
    take_tasks(&in, dictionary);
    take_labels(&in, dictionary);
    return in.failed || in.left ? damaged(packed) : NULL;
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
