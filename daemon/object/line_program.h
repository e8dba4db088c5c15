/* Runs a DWARF line program (versions 2 to 5), and reports each stretch of code with its line.
 *
 * libdw sorts all of a unit's sequences into one table. Those of functions that the linker dropped
 * start at address 0, and there they mix with the rows of real code in a position-independent
 * file. Here each sequence stays apart. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/cursor.h"

struct line_stretch {
    uint64_t sequence_start;
    uint64_t start, end;
    uint64_t file; /* an index into the unit's table */
    uint32_t line;
};

/* `program` starts at the program's header. Returns false if it is damaged. */
bool line_program_run(struct cursor program,
                      void (*visit)(void *context, const struct line_stretch *stretch),
                      void *context);
