/* What an ELF file holds by way of names and debug info, and which other files it points to. These
 * functions read the file directly, and may block. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "object/elf.h"

struct debug_refs {
    char build_id[ELF_IDENTITY_SIZE]; /* empty if there is none, as are the strings below */
    bool has_symtab, has_dynsym, has_mini_debug_info, has_dwarf, has_eh_frame, has_debug_frame;

    /* .gnu_debuglink: the name of the file that the debug info was moved to. */
    char link[NAME_MAX + 1];
    uint32_t link_crc;

    /* .gnu_debugaltlink or .debug_sup: the file that dwz moved the shared part of it to. */
    char shared_path[PATH_MAX];
    char shared_build_id[ELF_IDENTITY_SIZE];
};

void debug_refs_read(Elf *elf, struct debug_refs *refs);

/* The checksum that a debug link gives. */
bool debug_refs_crc(int fd, uint32_t *crc);
