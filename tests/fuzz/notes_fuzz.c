/* The input is what the daemon takes from its helper, which reads anybody's files: it is tried as
 * an answer with notes, and as a piece of kept code without its compression. */
#include "base/compress.h"
#include "fuzz.h"
#include "symbol/piece.h"
#include "symbol/request.h"

/* As the daemon does: adds them to what it has, stores that, and reads a part back. */
static void check_notes(const struct notes *notes)
{
    AUTO_NOTES struct notes all, stored, part;
    AUTO_BUFFER struct buffer packed = {0};
    AUTO_ARRAY address_list addresses = {0};

    notes_init(&all);
    notes_init(&stored);
    notes_init(&part);
    notes_absorb(&all, notes);
    notes_pack(&all, &packed);
    assert(notes_unpack(&stored, &packed));
    array_each (noted, &notes->addresses)
        array_push(&addresses, noted->address);
    address_list_tidy(&addresses);
    notes_excerpt(&part, &stored, &addresses);
    assert(part.addresses.count == addresses.count);
}

static bool read_answer(const struct buffer *bytes)
{
    AUTO_NOTES struct notes notes;
    CLEANUP(kept_code_list_deinit) kept_code_list code = {0};

    notes_init(&notes);
    if (!request_take_answer(&notes, &code, bytes))
        return false;
    check_notes(&notes);
    return true;
}

static bool read_piece(const struct buffer *bytes)
{
    CLEANUP(piece_deinit) struct piece piece;
    AUTO_BUFFER struct buffer packed = {0};
    const struct noted_position *positions;

    piece_init(&piece);
    compress_pack(bytes, &packed);
    if (!piece_unpack(&piece, &packed))
        return false;
    fuzz_read_string(notes_string(&piece.notes, piece.symbol));
    for (uint32_t i = piece_positions_at(&piece, piece.file_address, &positions); i-- > 0;)
        fuzz_read_string(
            notes_string(&piece.notes, notes_find_checksum(&piece.notes, positions[i].file)));
    return true;
}

static bool run(struct cursor input)
{
    const struct buffer bytes = {(uint8_t *)input.at, input.left};

    return read_answer(&bytes) + read_piece(&bytes) > 0;
}

static void sow(void)
{
    CLEANUP(piece_deinit) struct piece piece;
    AUTO_BUFFER struct buffer packed = {0}, plain = {0}, answer = {0};
    struct notes *notes = &piece.notes;

    piece_init(&piece);
    piece.start = piece.file_address = 0x1000;
    piece.symbol = notes_add_string(notes, "main");
    buffer_put(&piece.bytes, "\x90\xc3", 2);
    notes_set(notes, FACT_NAMES, "symtab");

    uint32_t file = notes_add_string(notes, "main.c");
    array_push(&notes->functions, (struct noted_function){0x1000, 2, piece.symbol});
    array_push(&notes->positions, (struct noted_position){piece.symbol, file, 3, 1});
    array_push(&notes->positions, (struct noted_position){piece.symbol, file, 9});
    array_push(&notes->addresses, (struct noted_address){0x1000, 0, 2});
    array_push(&notes->addresses, (struct noted_address){0x1001, 1, 1});
    array_push(&notes->checksums, (struct noted_checksum){file, notes_add_string(notes, "00ff")});

    piece_pack(&piece, &packed);
    assert(compress_unpack(&packed, &plain));
    fuzz_sow(plain.at, plain.count);
    request_put_answer(notes, &(kept_code_list){&(struct kept_code){0x1000, 2, 0, packed}, 1},
                       &answer);
    fuzz_sow(answer.at, answer.count);
}

FUZZ_TARGET(notes, run, sow)
