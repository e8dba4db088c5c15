/* What a reader must know before believing an answer. Each warning names what to try next. */
#pragma once

#include "base/json.h"
#include "report/summary.h"

json_t *warnings_for(const struct answer *answer, const struct summary *summary);

/* These add to a reply's. */
__attribute__((format(printf, 3, 4))) void warnings_add(json_t *reply, const char *code,
                                                        const char *format, ...);

/* For a function that no sample has. It names those that may have been meant. */
void warnings_add_unseen(json_t *reply, const struct answer *answer, const char *function);

/* The end of a warning about what roll-ups lack. */
const char *warnings_way_to_detail(const struct answer *answer);
