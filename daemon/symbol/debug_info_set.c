#include "symbol/debug_info_set.h"

#include "base/compress.h"
#include "base/memory_budget.h"
#include "store/reader.h"

#define PATIENCE_NS (4 * NS_PER_S)

static const char *identity_of(const struct dictionary *dictionary, uint32_t id)
{
    const struct code *code = dictionary_code(dictionary, id);

    return code->kind == CODE_USER && code->identity ? dictionary_string(dictionary, code->identity)
                                                     : NULL;
}

/* Damaged debug info costs only its own names. */
static struct error *load(struct store_reader *reader, const char *identity,
                          struct debug_info *debug_info)
{
    AUTO_BUFFER struct buffer packed = {0};

    TRY(store_read_debug_info(reader, identity, &packed));
    TRY(memory_budget_check(8 * compress_plain_bytes(&packed)));
    debug_info_unpack(debug_info, &packed);
    return NULL;
}

/* Gives, by code, the addresses that have not been looked up. */
static struct demand *list_missing(const struct debug_info_set *files,
                                   const struct dictionary *dictionary)
{
    struct demand *demands = memory_alloc(dictionary->codes.count, sizeof *demands);

    for (uint32_t id = 1; id < dictionary->frames.count; id++) {
        const struct frame *frame = dictionary_frame(dictionary, id);

        if (identity_of(dictionary, frame->code) &&
            !debug_info_find_address(&files->by_code.at[frame->code], frame->address))
            array_push(&demands[frame->code].addresses, frame->address);
    }
    return demands;
}

static struct error *look_up_missing(struct debug_info_set *files,
                                     struct debug_info_sources sources, struct store_reader *reader,
                                     const struct dictionary *dictionary)
{
    AUTO_FREE struct demand *demands = list_missing(files, dictionary);
    AUTO_FREE uint32_t *codes = memory_alloc(dictionary->codes.count, sizeof *codes);
    struct error *error = NULL;
    size_t count = 0;

    for (uint32_t id = 1; id < dictionary->codes.count; id++) {
        const struct debug_info *debug_info = &files->by_code.at[id];
        bool is_complete =
            !demands[id].addresses.count &&
            (sources.only_new_addresses ||
             (debug_info->properties[PROPERTY_LINES] && !debug_info->properties[PROPERTY_PROBLEM]));

        if (identity_of(dictionary, id) && !is_complete) {
            const char *path = dictionary_string(dictionary, dictionary_code(dictionary, id)->path);

            demands[count] = (struct demand){.identity = identity_of(dictionary, id),
                                             .path = path,
                                             .addresses = demands[id].addresses};
            codes[count++] = id;
        }
    }
    symbolizer_demand(sources.symbolizer, demands, count, clock_monotonic_ns() + PATIENCE_NS);

    for (size_t i = 0; i < count; i++) {
        files->pending_files += !demands[i].met;
        error = error ?: load(reader, demands[i].identity, &files->by_code.at[codes[i]]);
        array_deinit(&demands[i].addresses);
    }
    return error;
}

struct error *debug_info_set_gather(struct debug_info_set *files, struct debug_info_sources sources,
                                    const struct dictionary *dictionary, enum detail detail)
{
    array_extend(&files->by_code, dictionary->codes.count);
    array_each (debug_info, &files->by_code)
        debug_info_init(debug_info);
    if (detail == DETAIL_RECORDED)
        return NULL;

    CLEANUP(store_reader_close_at) struct store_reader *reader = store_reader_open(sources.store);
    for (uint32_t id = 1; id < dictionary->codes.count; id++) {
        const struct code *code = dictionary_code(dictionary, id);

        if (code->identity && code->kind != CODE_KERNEL)
            TRY(load(reader, dictionary_string(dictionary, code->identity),
                     &files->by_code.at[id]));
    }
    if (detail >= DETAIL_LINES && sources.symbolizer)
        return look_up_missing(files, sources, reader, dictionary);
    return NULL;
}

void debug_info_set_deinit(struct debug_info_set *files)
{
    array_each (debug_info, &files->by_code)
        debug_info_deinit(debug_info);
    array_deinit(&files->by_code);
}
