/* An ELF file's code symbols, by address. Names stay in the file until one is asked for. */
#pragma once

#include <gelf.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "base/buffer.h"
#include "object/source.h"

enum {
    SYMTAB_MAX_NAME_BYTES = 8192,
    SYMTAB_MAX_SIZE_BYTES = (1 << 28) - 1
};

struct symbol {
    uint64_t start;
    uint32_t name; /* an offset into its string table */
    uint32_t size_bytes : 28;
    uint32_t unsized : 1; /* `size_bytes` then reaches to the end of its section */
    uint32_t local : 1;
    uint32_t dynamic : 1;
    uint32_t plt : 1;
};

struct symtab {
    ARRAY(struct symbol) symbols;
    uint64_t strings_offset[2]; /* by `dynamic` */
};

/* Reads the symbol tables and names the PLT's entries. Call symtab_sort next. */
void symtab_load(struct symtab *symtab, Elf *elf, struct source file);
void symtab_sort(struct symtab *symtab);
void symtab_deinit(struct symtab *symtab);

/* The symbol that covers an address, or NULL. One without a size is taken only if it starts at or
 * after `floor`, where the caller knows some function to begin or end. */
const struct symbol *symtab_find(const struct symtab *symtab, uint64_t address, uint64_t floor);

/* Appends the best known of the symbol's aliases, without its version. */
bool symtab_read_name(const struct symtab *symtab, const struct symbol *symbol, struct source file,
                      struct buffer *name);
