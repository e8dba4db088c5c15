/* In the helper: from what debug info says about an address to notes. */
#pragma once

#include "object/dwarf_lookup.h"
#include "profile/notes.h"

/* `in_full` adds what only annotation needs: which inlined copy it is, and the files' checksums. */
void positions_note(struct notes *notes, uint64_t address, const struct source_position *positions,
                    size_t count, bool in_full);
