#include "query/code_blobs.h"

#include "store/reader.h"
#include "symbol/demangle.h"

/* Reading a vmlinux takes a while. */
#define PATIENCE_NS (20 * NS_PER_S)
#define MAX_CODE_BYTES (2 * MIB)

struct gathering {
    struct code_blobs *blobs;
    struct store_reader *reader;
    const char *identity;
    kept_code_list kept;
    size_t code_bytes;
};

void code_blobs_init(struct code_blobs *blobs)
{
    *blobs = (struct code_blobs){0};
    debug_info_init(&blobs->file_info);
}

void code_blobs_deinit(struct code_blobs *blobs)
{
    code_blob_list_deinit(&blobs->list);
    debug_info_deinit(&blobs->file_info);
}

static void gathering_deinit(struct gathering *gathering)
{
    store_reader_close(gathering->reader);
    kept_code_list_deinit(&gathering->kept);
}

static bool demand_code(struct symbolizer *symbolizer, const struct dictionary *dictionary,
                        const id_list *frames)
{
    const struct code *code =
        dictionary_code(dictionary, dictionary_frame(dictionary, frames->at[0])->code);
    AUTO_TABLE struct table starts = TABLE_OF(uint64_t);
    struct demand demand = {.identity = dictionary_string(dictionary, code->identity),
                            .path = dictionary_string(dictionary, code->path)};

    array_each (id, frames) {
        const struct frame *frame = dictionary_frame(dictionary, *id);
        uint64_t start = frame->address - frame->offset;

        if (code->kind != CODE_KERNEL)
            array_push(&demand.code.addresses, frame->address);
        else if (table_intern(&starts, &start) == demand.code.kernel_functions.count)
            array_push(&demand.code.kernel_functions,
                       (struct kernel_function){start, memory_copy_string(dictionary_string(
                                                           dictionary, frame->symbol))});
    }
    symbolizer_demand(symbolizer, &demand, 1, clock_monotonic_ns() + PATIENCE_NS);
    wanted_code_list_deinit(&demand.code);
    return demand.met;
}

/* A damaged one is as good as none. */
static struct error *load_around(struct gathering *gathering, uint64_t address)
{
    struct kept_code *code = kept_code_find(&gathering->kept, address);
    struct code_blob blob;

    if (!code || code->packed.count || gathering->code_bytes > MAX_CODE_BYTES)
        return NULL;
    TRY(store_read_code(gathering->reader, gathering->identity, code->start, &code->packed));
    code_blob_init(&blob);
    gathering->code_bytes += code->size_bytes;
    if (code_blob_unpack(&blob, &code->packed))
        array_push(&gathering->blobs->list, blob);
    else
        code_blob_deinit(&blob);
    return NULL;
}

static void list_other_parts(const struct code_blob *blob, address_list *parts)
{
    const char *own = debug_info_string(&blob->debug_info, blob->symbol);
    struct machine_code code = code_blob_code(blob);

    for (struct instruction at; arch_skim(&code, &at);) {
        const struct debug_function *target =
            debug_info_find_function(&blob->debug_info, at.address);
        const char *other = target ? debug_info_string(&blob->debug_info, target->name) : "";
        size_t length = strcspn(own, ".");

        if (at.flow == FLOW_JUMP && at.is_direct && length && strncmp(own, other, length) == 0 &&
            strchr(". ", other[length]) && (strstr(own, ".cold") || strstr(other, ".cold")))
            array_push(parts, at.target);
    }
}

static int compare_starts(const void *left, const void *right)
{
    return COMPARE(((const struct code_blob *)left)->start,
                   ((const struct code_blob *)right)->start);
}

struct error *code_blobs_gather(struct code_blobs *blobs, const struct sources *sources,
                                const struct answer *answer, const id_list *frames)
{
    const struct dictionary *dictionary = &answer->dictionary;
    const struct code *code =
        dictionary_code(dictionary, dictionary_frame(dictionary, frames->at[0])->code);
    CLEANUP(gathering_deinit)
    struct gathering gathering = {.blobs = blobs,
                                  .reader = store_reader_open(sources->store),
                                  .identity = dictionary_string(dictionary, code->identity)};
    AUTO_ARRAY address_list parts = {0};
    AUTO_BUFFER struct buffer debug_info = {0};

    if (!code->identity || code->kind == CODE_JIT ||
        (code->kind == CODE_KERNEL && !answer->rights.full))
        return NULL;
    if (sources->symbolizer)
        blobs->is_pending = !demand_code(sources->symbolizer, dictionary, frames);
    TRY(store_read_debug_info(gathering.reader, gathering.identity, &debug_info));
    debug_info_unpack(&blobs->file_info, &debug_info);

    TRY(store_list_code(gathering.reader, gathering.identity, &gathering.kept));
    array_each (id, frames)
        TRY(load_around(&gathering, dictionary_frame(dictionary, *id)->address));
    array_each (blob, &blobs->list) {
        if (code->kind != CODE_KERNEL)
            list_other_parts(blob, &parts);
    }
    array_each (part, &parts)
        TRY(load_around(&gathering, *part));
    array_sort(&blobs->list, compare_starts);
    return NULL;
}
