/* The flags that a runtime was started without, and that would give its frames names or callers. */
#pragma once

#include "base/buffer.h"
#include "query/query.h"

/* Appends what would help the most of a profile, if that is a notable part. Returns whether it did.
 */
bool runtime_hint_for(const struct answer *answer, struct buffer *hint);
