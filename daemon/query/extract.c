#include "query/extract.h"

#include "base/memory_budget.h"
#include "profile/unpacker.h"
#include "store/reader.h"
#include "store/snapshot.h"

struct extraction {
    struct snapshot *snapshot;
    struct unpacker unpacker;
    struct dictionary dictionary; /* the present one of the new database */
    struct pack_mark mark;
    struct dictionary frames; /* of all of them */

    /* The copy of the last bucket, which its crowds may yet join. It has no id if there is none. */
    struct bucket bucket;
    int64_t id, run, dictionary_id;

    const struct query_deadline *deadline;
};

static void extraction_deinit(struct extraction *extraction)
{
    snapshot_destroy(extraction->snapshot);
    unpacker_deinit(&extraction->unpacker);
    bucket_deinit(&extraction->bucket);
    dictionary_deinit(&extraction->dictionary);
    dictionary_deinit(&extraction->frames);
}

static void end_dictionary(struct extraction *extraction)
{
    CLEANUP(merge_deinit)
    struct merge merge = MERGE_BETWEEN(&extraction->dictionary, &extraction->frames);

    for (uint32_t id = 1; id < extraction->dictionary.frames.count; id++)
        merge_frame(&merge, id);
    dictionary_deinit(&extraction->dictionary);
    dictionary_init(&extraction->dictionary);
    extraction->mark = pack_mark_of(&extraction->dictionary);
}

/* Packing a bucket copies it, and the finished database is copied too. */
static struct error *check_size(struct extraction *extraction)
{
    return memory_budget_check(2 * snapshot_size_bytes(extraction->snapshot) +
                               bucket_size_bytes(&extraction->bucket) +
                               dictionary_size_bytes(&extraction->dictionary));
}

static void end_bucket(struct extraction *extraction)
{
    if (extraction->id) {
        struct packed_bucket *copy =
            pack_bucket(&extraction->bucket, &extraction->dictionary, extraction->mark);

        extraction->mark = pack_mark_of(&extraction->dictionary);
        copy->id = extraction->id;
        copy->run = extraction->run;
        copy->dictionary = extraction->dictionary_id;
        snapshot_add_bucket(extraction->snapshot, copy);
        packed_bucket_release(copy);
    }
    bucket_deinit(&extraction->bucket);
    extraction->id = 0;
}

/* A damaged bucket is left out, and so stays a gap. */
static struct error *copy_bucket(void *self, const struct packed_bucket *packed, bool in_window)
{
    struct extraction *extraction = self;

    TRY(query_deadline_check(extraction->deadline));
    TRY(memory_budget_check(packed_bucket_unpacked_bytes(packed)));
    if (!packed->is_crowd) {
        end_bucket(extraction);
        if (packed->dictionary != extraction->dictionary_id)
            end_dictionary(extraction);
        bucket_init(&extraction->bucket, packed->span);
        extraction->id = packed->id;
        extraction->run = packed->run;
        extraction->dictionary_id = packed->dictionary;
    }
    unpacker_advance(&extraction->unpacker, packed);
    if (!in_window || !unpacker_add_to(&extraction->unpacker, packed, &extraction->bucket))
        extraction->id = 0;
    return check_size(extraction);
}

static bool wants_crowd(void *self, const struct roster *roster)
{
    const struct selector *selector = ((struct extraction *)self)->unpacker.selector;

    return !selector->values[SELECT_PID] || roster_has(roster, selector);
}

static struct error *copy_code(struct store_reader *reader, const char *identity,
                               const address_list *addresses, kept_code_list *copied)
{
    CLEANUP(kept_code_list_deinit) kept_code_list kept = {0};

    TRY(store_list_code(reader, identity, &kept));
    array_each (address, addresses) {
        struct kept_code *code = kept_code_find(&kept, *address);

        if (code && !code->packed.count)
            TRY(store_read_code(reader, identity, code->start, &code->packed));
    }
    array_each (code, &kept) {
        if (code->packed.count)
            array_push(copied, *code);
        code->packed = (struct buffer){0};
    }
    return NULL;
}

/* A file's debug info is shared by all users, so only that of the frames that are here goes along.
 */
static struct error *copy_file(struct extraction *extraction, struct store_reader *reader,
                               const struct debug_info *all, uint32_t id)
{
    const struct dictionary *frames = &extraction->frames;
    const struct code *code = dictionary_code(frames, id);
    const char *identity = dictionary_string(frames, code->identity);
    CLEANUP(kept_code_list_deinit) kept_code_list kept = {0};
    AUTO_ARRAY address_list addresses = {0};
    AUTO_BUFFER struct buffer packed = {0};
    AUTO_DEBUG_INFO struct debug_info debug_info;

    for (uint32_t i = 1; i < frames->frames.count; i++) {
        const struct frame *frame = dictionary_frame(frames, i);

        if (dictionary_code(frames, frame->code)->identity == code->identity)
            array_push(&addresses, frame->address);
    }
    debug_info_init(&debug_info);
    debug_info_excerpt(&debug_info, all, &addresses);
    debug_info_pack(&debug_info, &packed);
    if (code->kind != CODE_KERNEL || extraction->unpacker.rights.full)
        TRY(copy_code(reader, identity, &addresses, &kept));
    snapshot_add_file(extraction->snapshot, identity, dictionary_string(frames, code->path),
                      &packed, &kept);
    return check_size(extraction);
}

static struct error *copy_files(struct extraction *extraction, const struct sources *sources)
{
    CLEANUP(debug_info_set_deinit) struct debug_info_set files = {0};
    struct error *error = debug_info_set_gather(
        &files, (struct debug_info_sources){sources->store, sources->symbolizer},
        &extraction->frames, DETAIL_LINES);
    struct store_reader *reader = store_reader_open(sources->store);

    for (uint32_t id = 1; id < extraction->frames.codes.count && !error; id++) {
        if (dictionary_code(&extraction->frames, id)->identity)
            error = copy_file(extraction, reader, &files.by_code.at[id], id);
    }
    store_reader_close(reader);
    return error;
}

struct error *extract_database(const struct sources *sources, const struct selector *selector,
                               struct rights rights, struct buffer *file)
{
    CLEANUP(packed_buckets_deinit) packed_buckets recent = {0};
    CLEANUP(mark_list_deinit) mark_list marks = {0};
    CLEANUP(extraction_deinit)
    struct extraction extraction = {
        .snapshot = snapshot_create(sources->store),
        .unpacker = {.into = &extraction.dictionary, .selector = selector, .rights = rights},
        .deadline = &sources->deadline};
    struct plan_options finest = {
        .window = selector->window, .budget_bytes = UINT64_MAX, .step_ms = 1};

    dictionary_init(&extraction.dictionary);
    dictionary_init(&extraction.frames);
    if (sources->recorder)
        recorder_list_recent(sources->recorder, &recent);
    TRY(store_read(sources->store, finest, ALL_KINDS, &recent,
                   (struct bucket_visitor){copy_bucket, &extraction, wants_crowd}));
    end_bucket(&extraction);
    end_dictionary(&extraction);
    TRY(copy_files(&extraction, sources));

    if (rights.full)
        TRY(marks_list(sources->store, selector->window, &marks));
    array_each (mark, &marks)
        snapshot_add_mark(extraction.snapshot, mark);
    return snapshot_finish(extraction.snapshot, file);
}
