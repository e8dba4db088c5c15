/* An ELF file's relocations, by the place that they fill in. They tell what a call leads to when
 * its bytes do not: through a GOT slot, or in a file that is not linked yet. */
#pragma once

#include <gelf.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"

struct relocation {
    uint64_t place;
    int64_t addend;
    const char *name; /* the symbol's, which may be empty; it lasts as long as the Elf */
    uint32_t section; /* the symbol's */
    uint64_t value;   /* likewise */
};

typedef ARRAY(struct relocation) relocation_list;

/* Those of one section of a relocatable file, or with 0, those that the loader applies. */
void relocations_load(relocation_list *list, Elf *elf, size_t target);

/* The first from `start` on and before `end`, or NULL. */
const struct relocation *relocations_find(const relocation_list *list, uint64_t start,
                                          uint64_t end);
