/* The input is what the daemon takes from its helper, which reads anybody's files: it is tried as
 * an answer with debug info, and as a blob of kept code without its compression. */
#include "base/compress.h"
#include "fuzz.h"
#include "symbol/code/code_blob.h"
#include "symbol/helper/request.h"

/* As the daemon does: adds them to what it has, stores that, and reads a part back. */
static void check_debug_info(const struct debug_info *debug_info)
{
    AUTO_DEBUG_INFO struct debug_info all, stored, part;
    AUTO_BUFFER struct buffer packed = {0};
    AUTO_ARRAY address_list addresses = {0};

    debug_info_init(&all);
    debug_info_init(&stored);
    debug_info_init(&part);
    debug_info_absorb(&all, debug_info);
    debug_info_pack(&all, &packed);
    assert(debug_info_unpack(&stored, &packed));
    array_each (noted, &debug_info->addresses)
        array_push(&addresses, noted->address);
    address_list_tidy(&addresses);
    debug_info_excerpt(&part, &stored, &addresses);
    assert(part.addresses.count == addresses.count);
}

static bool read_answer(const struct buffer *bytes)
{
    AUTO_DEBUG_INFO struct debug_info debug_info;
    CLEANUP(kept_code_list_deinit) kept_code_list code = {0};

    debug_info_init(&debug_info);
    if (!request_take_answer(&debug_info, &code, bytes))
        return false;
    check_debug_info(&debug_info);
    return true;
}

static bool read_blob(const struct buffer *bytes)
{
    CLEANUP(code_blob_deinit) struct code_blob blob;
    AUTO_BUFFER struct buffer packed = {0};
    const struct debug_position *positions;

    code_blob_init(&blob);
    compress_pack(bytes, &packed);
    if (!code_blob_unpack(&blob, &packed))
        return false;
    fuzz_read_string(debug_info_string(&blob.debug_info, blob.symbol));
    for (uint32_t i = code_blob_positions_at(&blob, blob.file_address, &positions); i-- > 0;)
        fuzz_read_string(debug_info_string(
            &blob.debug_info, debug_info_find_checksum(&blob.debug_info, positions[i].file)));
    return true;
}

static bool run(struct cursor input)
{
    const struct buffer bytes = {(uint8_t *)input.at, input.left};

    return read_answer(&bytes) + read_blob(&bytes) > 0;
}

static void sow(void)
{
    CLEANUP(code_blob_deinit) struct code_blob blob;
    AUTO_BUFFER struct buffer packed = {0}, plain = {0}, answer = {0};
    struct debug_info *debug_info = &blob.debug_info;

    code_blob_init(&blob);
    blob.start = blob.file_address = 0x1000;
    blob.symbol = debug_info_add_string(debug_info, "main");
    buffer_put(&blob.bytes, "\x90\xc3", 2);
    debug_info_set(debug_info, PROPERTY_NAMES, "symtab");

    uint32_t file = debug_info_add_string(debug_info, "main.c");
    array_push(&debug_info->functions, (struct debug_function){0x1000, 2, blob.symbol});
    array_push(&debug_info->positions, (struct debug_position){blob.symbol, file, 3, 1});
    array_push(&debug_info->positions, (struct debug_position){blob.symbol, file, 9});
    array_push(&debug_info->addresses, (struct debug_address){0x1000, 0, 2});
    array_push(&debug_info->addresses, (struct debug_address){0x1001, 1, 1});
    array_push(&debug_info->checksums,
               (struct debug_checksum){file, debug_info_add_string(debug_info, "00ff")});

    code_blob_pack(&blob, &packed);
    assert(compress_unpack(&packed, &plain));
    fuzz_sow(plain.at, plain.count);
    request_put_answer(debug_info, &(kept_code_list){&(struct kept_code){0x1000, 2, 0, packed}, 1},
                       &answer);
    fuzz_sow(answer.at, answer.count);
}

FUZZ_TARGET(debug_info, run, sow)
