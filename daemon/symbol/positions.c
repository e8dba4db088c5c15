#include "symbol/positions.h"

#include "object/elf.h"
#include "object/line_program.h"

static void note_checksum(struct notes *notes, uint32_t file, const uint8_t *md5)
{
    char hex[ELF_IDENTITY_SIZE];

    if (!file || !md5 || notes_find_checksum(notes, file))
        return;
    elf_format_build_id(md5, LINE_MD5_BYTES, hex);
    array_push(&notes->checksums, (struct noted_checksum){file, notes_add_string(notes, hex)});
}

void positions_note(struct notes *notes, uint64_t address, const struct source_position *positions,
                    size_t count, bool in_full)
{
    array_push(&notes->addresses,
               (struct noted_address){address, (uint32_t)notes->positions.count, (uint32_t)count});
    for (size_t i = 0; i < count; i++) {
        struct noted_position position = {.function =
                                              notes_add_string(notes, positions[i].function)};

        position.file = notes_add_string(notes, positions[i].file);
        position.line = position.file ? positions[i].line : 0;
        if (in_full) {
            position.copy = i + 1 < count ? positions[i].copy : 0;
            note_checksum(notes, position.file, positions[i].md5);
        }
        array_push(&notes->positions, position);
    }
}
