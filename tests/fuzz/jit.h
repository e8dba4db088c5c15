/* What the two kinds of JIT map share. */
#pragma once

#include "base/cursor.h"

/* Reads a file in two goes, as one that is growing, and then looks up and labels each entry.
 * Returns whether there are any. */
bool jit_read_growing(struct cursor file, bool is_dump);
