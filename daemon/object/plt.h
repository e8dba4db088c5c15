/* Symbols for PLT entries, which have none of their own. Each entry jumps through a GOT slot, and
 * the slot's relocation tells what for. This holds whichever linker laid the PLT out. */
#pragma once

#include "object/symtab.h"

void plt_add_symbols(struct symtab *symtab, Elf *elf, struct source file);
