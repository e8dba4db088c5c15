/* Runs a DWARF line program (versions 2 to 5), and reports each stretch of code with its line.
 *
 * libdw sorts all of a unit's sequences into one table. Those of functions that the linker dropped
 * start at address 0, and there they mix with the rows of real code in a position-independent
 * file. Here each sequence stays apart. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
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

enum {
    LINE_MD5_BYTES = 16
};

typedef ARRAY(const uint8_t *) md5_list;

/* Replaces the list with the checksum of each file in the program's table, or NULL for those that
 * have none. Only version 5 has any, and libdw does not give them. */
void line_program_checksums(struct cursor program, md5_list *checksums);
