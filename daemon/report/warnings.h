/* What a reader must know before believing an answer, each with what to try next. A healthy profile
 * gets none. */
#pragma once

#include "report/envelope.h"

json_t *warnings_for(const struct answer *answer, const struct summary *summary);
