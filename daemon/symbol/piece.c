#include "symbol/piece.h"

#include "base/compress.h"
#include "base/cursor.h"

void piece_init(struct piece *piece)
{
    *piece = (struct piece){0};
    notes_init(&piece->notes);
}

void piece_deinit(struct piece *piece)
{
    buffer_deinit(&piece->bytes);
    notes_deinit(&piece->notes);
}

void piece_list_deinit(piece_list *list)
{
    array_each (piece, list)
        piece_deinit(piece);
    array_deinit(list);
}

uint32_t piece_positions_at(const struct piece *piece, uint64_t file_address,
                            const struct noted_position **positions)
{
    const struct notes *notes = &piece->notes;
    size_t rank = array_rank(&notes->addresses, address, file_address);
    const struct noted_address *noted = rank ? &notes->addresses.at[rank - 1] : NULL;

    *positions =
        noted && noted->position_count ? &notes->positions.at[noted->first_position] : NULL;
    return *positions ? noted->position_count : 0;
}

void piece_pack(const struct piece *piece, struct buffer *packed)
{
    AUTO_BUFFER struct buffer out = {0};

    buffer_put_uleb(&out, piece->start);
    buffer_put_uleb(&out, piece->file_address);
    buffer_put_uleb(&out, piece->built_s);
    buffer_put_uleb(&out, piece->is_32_bit);
    buffer_put_sized(&out, &piece->bytes);

    struct compress_hints hints = {.head_bytes = out.count};
    notes_put(&piece->notes, &out);
    buffer_put_uleb(&out, piece->symbol);
    compress_pack_with(hints, &out, packed);
}

bool piece_unpack(struct piece *piece, const struct buffer *packed)
{
    AUTO_BUFFER struct buffer plain = {0};

    if (!compress_unpack(packed, &plain))
        return false;

    struct cursor in = cursor_over(plain.at, plain.count);
    piece->start = cursor_uleb(&in);
    piece->file_address = cursor_uleb(&in);
    piece->built_s = cursor_index(&in, UINT32_MAX);
    piece->is_32_bit = cursor_uleb(&in);
    buffer_take_sized(&piece->bytes, &in);
    notes_take(&piece->notes, &in);
    piece->symbol = cursor_index(&in, pool_count(&piece->notes.strings));
    return !in.failed && !in.left && piece->bytes.count <= PIECE_MAX_BYTES;
}
