/* A piece of code, kept so that it can be annotated when its file has gone: a function, or a part
 * that the compiler has moved out of one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "object/disassembly.h"
#include "profile/notes.h"

#define PIECE_MAX_BYTES MIB

struct piece {
    uint64_t start;        /* as frames have it */
    uint64_t file_address; /* as its ELF file has it, which differs for the kernel's code */
    uint64_t built_s;      /* when the file was last written, in seconds since the epoch */
    bool is_32_bit;
    uint32_t symbol; /* a string of the notes */
    struct buffer bytes;

    /* By file address. An address is noted where the position changes. A function starts at each
     * instruction that leads out of the piece, and is named for where it leads: a symbol, a space,
     * and the offset in hex. */
    struct notes notes;
};

typedef ARRAY(struct piece) piece_list;

void piece_init(struct piece *piece);
void piece_deinit(struct piece *piece);
void piece_list_deinit(piece_list *list);

static inline bool piece_holds(const struct piece *piece, uint64_t frame_address)
{
    return frame_address - piece->start < piece->bytes.count;
}

static inline struct machine_code piece_code(const struct piece *piece)
{
    return (struct machine_code){piece->bytes.at, piece->bytes.count, piece->file_address,
                                 piece->is_32_bit};
}

/* Innermost first. Returns how many there are. */
uint32_t piece_positions_at(const struct piece *piece, uint64_t file_address,
                            const struct noted_position **positions);

void piece_pack(const struct piece *piece, struct buffer *packed);

/* Into one that has just been initialized. False if it is damaged. */
bool piece_unpack(struct piece *piece, const struct buffer *packed);
