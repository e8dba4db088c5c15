#include "report/subject.h"

#include <inttypes.h>

#include "protocol/shell_words.h"
#include "report/report.h"
#include "symbol/demangle.h"

enum {
    MAX_LISTED = 20,
    SHORT_BUILD_ID = 12
};

struct candidate {
    struct candidate_key {
        uint32_t code, name;
        uint64_t start; /* 0 unless the name is not enough */
    } key;
    uint64_t samples;
};

struct finder {
    struct subject_function *subject;
    const struct answer *answer;
    const struct dictionary *dictionary;
    uint64_t *samples_by_frame;
    struct table candidates;
};

static void finder_deinit(struct finder *finder)
{
    free(finder->samples_by_frame);
    table_clear(&finder->candidates);
}

void subject_function_deinit(struct subject_function *subject)
{
    array_deinit(&subject->frames);
    free(subject->has_frame);
    pieces_deinit(&subject->pieces);
}

/* With what it calls. Recursion counts more than once, which does for ranking. */
static uint64_t *count_by_frame(const struct answer *answer)
{
    const struct dictionary *dictionary = &answer->dictionary;
    AUTO_FREE struct amount *by_stack = report_sum_by_stack(answer);
    uint64_t *samples = memory_alloc(dictionary->frames.count, sizeof *samples);

    for (uint32_t id = dictionary->stacks.count - 1; id > 0; id--) {
        const struct stack *stack = dictionary_stack(dictionary, id);

        amount_add(&by_stack[stack->caller], by_stack[id]);
        samples[stack->frame] += by_stack[id].samples ?: by_stack[id].weight > 0;
    }
    return samples;
}

static bool is_object(const struct dictionary *dictionary, uint32_t id, const char *wanted)
{
    const struct code *code = dictionary_code(dictionary, id);

    return code->kind != CODE_CUT &&
           (!*wanted || strcmp(report_object_name(dictionary, id), wanted) == 0 ||
            strcmp(dictionary_string(dictionary, code->path), wanted) == 0 ||
            text_starts_with(dictionary_string(dictionary, code->identity), wanted));
}

/* Copies of one build, under any path, are one object. */
static uint32_t first_copy_of(const struct dictionary *dictionary, uint32_t code)
{
    uint32_t identity = dictionary_code(dictionary, code)->identity, first = 1;

    while (identity && dictionary_code(dictionary, first)->identity != identity)
        first++;
    return identity ? first : code;
}

static void add_candidate(struct finder *finder, uint32_t id, uint64_t start)
{
    const struct frame *frame = dictionary_frame(finder->dictionary, id);
    struct candidate_key key = {first_copy_of(finder->dictionary, frame->code), frame->name, start};

    ((struct candidate *)table_ensure(&finder->candidates, &key))->samples +=
        finder->samples_by_frame[id];
}

static int most_sampled_first(const void *left, const void *right, void *unused)
{
    return COMPARE(((const struct candidate *)right)->samples,
                   ((const struct candidate *)left)->samples);
}

static struct error *refuse_ambiguous(struct finder *finder, const char *wanted)
{
    const struct dictionary *dictionary = finder->dictionary;
    AUTO_FREE char *shown = text_escape(wanted, TEXT_TERMINAL);
    AUTO_BUFFER struct buffer list = {0};

    table_sort(&finder->candidates, most_sampled_first, NULL);
    for (uint32_t i = 0; i < finder->candidates.count && i < MAX_LISTED; i++) {
        const struct candidate *candidate = table_at(&finder->candidates, i);
        const struct code *code = dictionary_code(dictionary, candidate->key.code);
        const char *name = dictionary_string(dictionary, candidate->key.name);
        const char *file = report_object_name(dictionary, candidate->key.code);
        AUTO_FREE char *place = memory_format("%s+%#" PRIx64, file, candidate->key.start);
        AUTO_FREE char *path =
            text_escape(dictionary_string(dictionary, code->path), TEXT_TERMINAL);
        AUTO_FREE char *build =
            memory_format("%.*s", SHORT_BUILD_ID, dictionary_string(dictionary, code->identity));

        buffer_printf(&list, "\n  profctl annotate");
        shell_words_put(&list, candidate->key.start ? place : name);
        buffer_printf(&list, " --object");
        shell_words_put(&list, *build ? build : file);
        buffer_printf(&list, "  # %" PRIu64 " samples, in %s", candidate->samples, path);
    }
    return error_create(ERROR_AMBIGUOUS,
                        "%.200s is %u different functions or builds; with the same selectors, "
                        "choose one of:%s",
                        shown, finder->candidates.count, buffer_string(&list));
}

static int heaviest_first(const void *left, const void *right, void *samples_by_frame)
{
    const uint64_t *samples = samples_by_frame;

    return COMPARE(samples[*(const uint32_t *)right], samples[*(const uint32_t *)left]);
}

/* A name in full is not also the start of its overloads' names. */
static void match_name(struct finder *finder, const char *name, const char *object)
{
    const struct dictionary *dictionary = finder->dictionary;
    AUTO_FREE bool *matches = filter_find_frames(dictionary, name);
    id_list *frames = &finder->subject->frames;

    for (int exactly = true; exactly >= false && !frames->count; exactly--) {
        for (uint32_t id = 1; id < dictionary->frames.count; id++) {
            const struct frame *frame = dictionary_frame(dictionary, id);

            if (matches[id] && finder->samples_by_frame[id] &&
                is_object(dictionary, frame->code, object) &&
                (!exactly || strcmp(dictionary_string(dictionary, frame->name), name) == 0))
                array_push(frames, id);
        }
    }
}

/* Only its code will tell whether the nearest frame after the address is in the same function. */
static bool match_place(struct finder *finder, const char *wanted, const char *object,
                        uint64_t *address)
{
    const struct dictionary *dictionary = finder->dictionary;
    const char *plus = strrchr(wanted, '+');
    AUTO_FREE char *file = memory_format("%.*s", plus ? (int)(plus - wanted) : 0, wanted);
    uint32_t nearest = 0;
    char *end;

    if (!*file || !text_starts_with(plus, "+0x") || (*address = strtoull(plus + 1, &end, 16), *end))
        return false;
    for (uint32_t id = 1; id < dictionary->frames.count; id++) {
        const struct frame *frame = dictionary_frame(dictionary, id);

        if (finder->samples_by_frame[id] && !(frame->flags & FRAME_INLINED) &&
            frame->address >= *address && is_object(dictionary, frame->code, file) &&
            is_object(dictionary, frame->code, object) &&
            (!nearest || frame->address < dictionary_frame(dictionary, nearest)->address))
            nearest = id;
    }
    if (nearest)
        match_name(finder,
                   dictionary_string(dictionary, dictionary_frame(dictionary, nearest)->name),
                   *object ? object : file);
    return true;
}

static const struct piece *piece_of(const struct finder *finder, uint32_t frame)
{
    array_each (piece, &finder->subject->pieces.list) {
        if (piece_holds(piece, dictionary_frame(finder->dictionary, frame)->address))
            return piece;
    }
    return NULL;
}

static const char *symbol_of(const struct piece *piece)
{
    return notes_string(&piece->notes, piece->symbol);
}

/* Keeps the pieces that have this symbol, or else this address, and the frames in them. */
static void narrow_to(struct finder *finder, const char *symbol, uint64_t address)
{
    piece_list *pieces = &finder->subject->pieces.list;
    id_list *frames = &finder->subject->frames;

    if (pieces->count == 0)
        return;
    for (size_t i = pieces->count; i-- > 0;) {
        if (symbol ? strcmp(symbol_of(&pieces->at[i]), symbol) != 0
                   : !piece_holds(&pieces->at[i], address)) {
            piece_deinit(&pieces->at[i]);
            array_remove(pieces, i);
        }
    }
    for (size_t i = frames->count; i-- > 0;) {
        if (!piece_of(finder, frames->at[i]))
            array_remove(frames, i);
    }
}

/* A function's parts and copies differ in their suffixes. Static functions of one name do not. */
static void find_namesakes(struct finder *finder)
{
    table_clear(&finder->candidates);
    array_each (id, &finder->subject->frames) {
        const struct piece *piece = piece_of(finder, *id);

        if (!piece || dictionary_frame(finder->dictionary, *id)->flags & FRAME_INLINED)
            continue;
        array_each (other, &finder->subject->pieces.list) {
            if (other != piece && piece->symbol &&
                strcmp(symbol_of(other), symbol_of(piece)) == 0) {
                add_candidate(finder, *id, piece->start);
                break;
            }
        }
    }
}

struct error *subject_function_find(struct subject_function *subject, const struct sources *sources,
                                    const struct answer *answer, const char *wanted,
                                    const char *object)
{
    CLEANUP(finder_deinit)
    struct finder finder = {subject, answer, &answer->dictionary, count_by_frame(answer),
                            TABLE_BY_KEY(struct candidate)};
    AUTO_BUFFER struct buffer name = {0};
    uint64_t address = 0;

    *subject = (struct subject_function){
        .has_frame = memory_alloc(answer->dictionary.frames.count, sizeof(bool))};
    pieces_init(&subject->pieces);
    demangle(wanted, &name);
    match_name(&finder, buffer_string(&name), object);

    bool by_place = !subject->frames.count && match_place(&finder, wanted, object, &address);
    if (!subject->frames.count)
        return NULL;
    array_each (id, &subject->frames)
        add_candidate(&finder, *id, 0);
    if (finder.candidates.count > 1)
        return refuse_ambiguous(&finder, wanted);

    qsort_r(subject->frames.at, subject->frames.count, sizeof *subject->frames.at, heaviest_first,
            finder.samples_by_frame);
    subject->code = dictionary_frame(finder.dictionary, subject->frames.at[0])->code;
    subject->name = dictionary_frame(finder.dictionary, subject->frames.at[0])->name;
    TRY(pieces_gather(&subject->pieces, sources, answer, &subject->frames));
    if (by_place || (strchr(wanted, '.') && strcmp(wanted, buffer_string(&name)) != 0))
        narrow_to(&finder, by_place ? NULL : wanted, address);

    find_namesakes(&finder);
    if (finder.candidates.count > 1)
        return refuse_ambiguous(&finder, wanted);
    array_each (id, &subject->frames)
        subject->has_frame[*id] = true;
    return NULL;
}
