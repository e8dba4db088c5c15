/* Processes that have just executed an interpreter. Each is looked at until its recipe is known, so
 * that even its first sample has the interpreter's frames. A zeroed list is ready. */
#pragma once

#include <stdint.h>

#include "base/array.h"
#include "unwind/unwind.h"

typedef ARRAY(struct sighting) newcomers;

void newcomers_add(newcomers *list, struct sighting sighting);

/* Returns when to call it next. */
int64_t newcomers_meet(newcomers *list, struct unwinder *unwinder, struct processes *processes,
                       int64_t now_ns);
