#include "profile/pack.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/compress.h"
#include "base/cursor.h"
#include "profile/layout.h"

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

        code.kind = cursor_index(in, CODE_KIND_LIMIT);
        code.identity = cursor_index(in, pool_count(&dictionary->strings));
        code.path = cursor_index(in, pool_count(&dictionary->strings));
        table_append(&dictionary->codes, &code);
    }
}

static void take_frames(struct cursor *in, struct dictionary *dictionary)
{
    uint32_t strings = pool_count(&dictionary->strings), first = dictionary->frames.count;
    uint32_t count = cursor_count(in), name = 0;
    AUTO_FREE uint64_t *last_address = memory_alloc(dictionary->codes.count, sizeof *last_address);
    struct frame *frame = table_extend(&dictionary->frames, count);
    struct cursor columns[FRAMES_COLUMN_COUNT];

    for (size_t column = 0; column < FRAMES_COLUMN_COUNT; column++)
        columns[column] = cursor_split(in, cursor_uleb(in));
    for (uint32_t id = first; id < first + count; id++, frame++) {
        uint32_t back = cursor_index(&columns[FRAMES_KIN], (uint64_t)id + 1);

        if (back) {
            *frame = layout_move_frame(dictionary, *(frame - back),
                                       (uint64_t)cursor_sleb(&columns[FRAMES_STEP]));
        } else {
            frame->code = cursor_index(&columns[FRAMES_SOURCE], dictionary->codes.count);
            frame->file = cursor_index(&columns[FRAMES_SOURCE], strings);
            frame->flags = cursor_index(&columns[FRAMES_SOURCE], UINT32_MAX);
            frame->name = take_step(&columns[FRAMES_NAME], &name, strings);
            last_address[frame->code] += (uint64_t)cursor_sleb(&columns[FRAMES_ADDRESS]);
            frame->address = last_address[frame->code];
            frame->offset = cursor_index(&columns[FRAMES_OFFSET], UINT32_MAX);
        }
        frame->line = cursor_index(&columns[FRAMES_LINE], UINT32_MAX);
    }
    for (size_t column = 0; column < FRAMES_COLUMN_COUNT; column++) {
        if (columns[column].failed || columns[column].left)
            cursor_fail(in);
    }
}

/* `fresh` is the first frame that came with these words. */
static void take_stacks(struct cursor *in, struct dictionary *dictionary, uint32_t fresh)
{
    uint32_t first = dictionary->stacks.count, count = cursor_count(in);
    struct stack *stacks = table_extend(&dictionary->stacks, count);

    for (uint32_t i = 0; i < count; i++)
        stacks[i].caller = first + i - 1 - cursor_index(in, first + i);
    for (uint32_t i = 0, frame = 0; i < count; i++) {
        uint32_t leaf = (uint32_t)cursor_uleb(in);

        frame = leaf == LEAF_IS_NEW ? fresh : leaf == LEAF_FOLLOWS ? frame + 1 : leaf - LEAF_BY_ID;
        if (frame >= dictionary->frames.count) {
            cursor_fail(in);
            frame = 0;
        }
        fresh = MAX(fresh, frame + 1);
        stacks[i].frame = frame;
    }
}

static void take_tasks(struct cursor *in, struct dictionary *dictionary)
{
    uint32_t id = dictionary->tasks.count, count = cursor_count(in);
    struct task *begin = table_extend(&dictionary->tasks, count), *end = begin + count;

    for (struct task *task = begin; task < end; task++) {
        task->parent = task[-1].parent;
        take_step(in, &task->parent, id++);
        task->key.exec_count = cursor_index(in, UINT64_MAX);
        task->key.boot = task[-1].key.boot + (uint64_t)cursor_sleb(in);
        task->key.pid = task[-1].key.pid + (uint32_t)cursor_sleb(in);
    }
    for (struct task *task = begin; task < end; task++)
        task->key.start_ns = task[-1].key.start_ns + (uint64_t)cursor_sleb(in);
}

static void take_labels(struct cursor *in, struct dictionary *dictionary)
{
    const uint64_t limits[] = {
        [LABEL_IS_NUMBER] = UINT64_MAX,
        [LABEL_IS_CAUSE] = UINT64_MAX,
        [LABEL_IS_YES_NO] = UINT64_MAX,
        [LABEL_IS_STRING] = pool_count(&dictionary->strings),
    };
    struct labels masked = {0};

    for (uint32_t count = cursor_count(in); count > 0; count--) {
        uint32_t changed = cursor_index(in, 1 << LABEL_COUNT);

        if (changed >> LABEL_TASK & 1)
            take_step(in, &masked.of[LABEL_TASK], dictionary->tasks.count);
        for (changed &= ~(1U << LABEL_TASK); changed; changed &= changed - 1) {
            enum label label = (enum label)__builtin_ctz(changed);

            masked.of[label] = cursor_index(in, limits[label_infos[label].type]);
        }

        struct labels labels = layout_mask_labels(dictionary, masked);
        table_append(&dictionary->labels, &labels);
    }
}

struct error *unpack_words(const struct packed_bucket *packed, struct dictionary *dictionary,
                           struct buffer *plain)
{
    struct pack_mark mark = pack_mark_of(dictionary);

    if (!compress_unpack_after(layout_prelude(dictionary, mark.strings), &packed->words, plain))
        return damaged(packed);
    if (plain->count == 0)
        return NULL;

    struct cursor in = cursor_over(plain->at, plain->count);
    if (cursor_uleb(&in) != pack_mark_sum(mark))
        return damaged(packed);
    take_strings(&in, dictionary);
    take_codes(&in, dictionary);
    take_frames(&in, dictionary);
    take_stacks(&in, dictionary, mark.frames);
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
        for (uint32_t i = 0; i < count; i++) {
            uint64_t number = cursor_uleb(&in);

            ((struct usage_row *)table_at(usage, i))->usage.of[measure] =
                measure <= MEASURE_SYSTEM_NS ? layout_amount(number) : number;
        }
    }
    return in.failed || in.left ? damaged(packed) : NULL;
}
