#include "fleet/words.h"

#include "fleet/wire.h"
#include "profile/cut.h"
#include "profile/merge.h"

struct word {
    uint64_t key; /* the fleet's id */
    bool is_known;
    uint32_t id;           /* the dictionary's; of a stack, 0 until it is built */
    uint32_t first, depth; /* of a stack's frames in `paths` */
};

struct words {
    struct dictionary *dictionary;
    struct table stacks, frames;
    id_list paths; /* indexes of `frames`, from the leaf to the root */
    struct buffer room;
};

static void words_deinit(struct words *words)
{
    table_clear(&words->stacks);
    table_clear(&words->frames);
    array_deinit(&words->paths);
    buffer_deinit(&words->room);
}

static struct error *take_stack(void *self, struct cursor *row)
{
    struct words *words = self;
    struct word *stack = table_ensure(&words->stacks, &(uint64_t){cursor_read(row, uint64_t)});

    stack->is_known = true;
    stack->first = (uint32_t)words->paths.count;
    stack->depth = cursor_count(row);
    for (uint32_t i = 0; i < stack->depth; i++)
        array_push(&words->paths,
                   table_intern(&words->frames, &(uint64_t){cursor_read(row, uint64_t)}));
    return NULL;
}

static uint32_t take_string(struct words *words, struct cursor *row)
{
    return dictionary_add_string(words->dictionary, wire_take_text(row, &words->room));
}

static struct error *take_frame(void *self, struct cursor *row)
{
    struct words *words = self;
    struct word *word = table_ensure(&words->frames, &(uint64_t){cursor_read(row, uint64_t)});
    struct frame frame = {.name = take_string(words, row)};

    frame.file = take_string(words, row);
    frame.line = cursor_read(row, uint32_t);
    frame.flags = cursor_read(row, uint8_t) & (FRAME_INFERRED | FRAME_INLINED | FRAME_UNNAMED);
    frame.address = cursor_read(row, uint8_t);

    struct code code = {cursor_read(row, uint8_t)};
    code.kind = code.kind < CODE_KIND_COUNT ? code.kind : CODE_JIT;
    code.identity = take_string(words, row);
    code.path = take_string(words, row);
    frame.code = table_intern(&words->dictionary->codes, &code);
    word->id = dictionary_add_frame(words->dictionary, frame);
    word->is_known = true;
    return NULL;
}

static struct error *fetch(struct words *words, struct session *session,
                           struct conditions *conditions, const struct table *wanted,
                           const char *from, row_taker *take)
{
    AUTO_FREE char *query = memory_format("id, %s WHERE %s AND id IN wanted LIMIT 1 BY id", from,
                                          buffer_string(&conditions->hours));
    CLEANUP(attachments_deinit) attachments attached = {0};

    array_push(&attached, (struct attachment){"wanted", "UInt64"});
    for (uint32_t i = 0; i < wanted->count; i++)
        wire_put(&attached.at->rows, uint64_t, ((const struct word *)table_at(wanted, i))->key);
    return wanted->count ? session_select(session, query, &attached, take, words) : NULL;
}

static uint32_t add_stand_in(struct dictionary *dictionary, enum code_kind kind, const char *name,
                             uint32_t flags)
{
    struct frame frame = {.name = dictionary_add_string(dictionary, name), .flags = flags};

    frame.code = dictionary_add_code(dictionary, kind, "", "");
    return dictionary_add_frame(dictionary, frame);
}

/* A word is missing only where a partition is being dropped, or a shard has lost data. */
static uint32_t frame_of(struct words *words, const struct word *word)
{
    return word->is_known ? word->id
                          : add_stand_in(words->dictionary, CODE_USER, "[unknown]", FRAME_UNNAMED);
}

static uint32_t add_folded(struct words *words, const struct word *leaf)
{
    struct dictionary *dictionary = words->dictionary;
    uint32_t id = frame_of(words, leaf), root = cut_add_root(dictionary, CUT_FOLDED);
    struct frame frame = *dictionary_frame(dictionary, id);

    frame.flags &= ~(uint32_t)FRAME_INLINED;
    return dictionary_add_stack(dictionary, root, dictionary_add_frame(dictionary, frame));
}

static uint32_t add_whole(struct words *words, struct word *stack)
{
    if (!stack->is_known)
        return add_folded(words, stack);
    for (; stack->depth > 0; stack->depth--) {
        uint32_t index = words->paths.at[stack->first + stack->depth - 1];

        stack->id = dictionary_add_stack(words->dictionary, stack->id,
                                         frame_of(words, table_at(&words->frames, index)));
    }
    return stack->id;
}

static uint32_t add_class(struct dictionary *dictionary, uint64_t class)
{
    enum cut cut = class / 2 < CUT_COUNT ? (enum cut)(class / 2) : CUT_BAD_RULES;
    uint32_t root = cut ? cut_add_root(dictionary, cut) : 0;

    return dictionary_add_stack(dictionary, root,
                                class % 2 ? add_stand_in(dictionary, CODE_KERNEL, "[kernel]", 0)
                                          : add_stand_in(dictionary, CODE_USER, "[user]", 0));
}

struct error *words_read(struct session *session, struct conditions *conditions,
                         const struct sums *sums, struct dictionary *dictionary, uint32_t **stacks)
{
    CLEANUP(words_deinit)
    struct words words = {dictionary, TABLE_BY_KEY(struct word), TABLE_BY_KEY(struct word)};

    array_each (sum, &sums->rows) {
        if (sum->what % ID_TAGS == ID_STACK || sum->what % ID_TAGS == ID_FRAME)
            table_intern(sum->what % ID_TAGS == ID_STACK ? &words.stacks : &words.frames,
                         &sum->what);
    }
    TRY(fetch(&words, session, conditions, &words.stacks, "frame_ids FROM stacks", take_stack));
    TRY(fetch(&words, session, conditions, &words.frames,
              "name, file, line, flags, cut, code, identity, path FROM frames", take_frame));

    *stacks = memory_alloc(sums->rows.count, sizeof **stacks);
    for (size_t i = 0; i < sums->rows.count; i++) {
        const uint64_t *what = &sums->rows.at[i].what;

        (*stacks)[i] =
            *what % ID_TAGS == ID_STACK   ? add_whole(&words, table_find(&words.stacks, what))
            : *what % ID_TAGS == ID_FRAME ? add_folded(&words, table_find(&words.frames, what))
                                          : add_class(dictionary, *what / ID_TAGS);
    }
    return NULL;
}
