/* Says what may have been meant, when a question matches nothing. */
#pragma once

#include "report/report.h"

/* Appends "did you mean A; B", if the answer has functions whose names are near that one. */
bool suggest_functions(const struct answer *answer, const char *function, struct buffer *out);

/* Extends the reply's warning that nothing matched, if it has one. That takes more queries, with
 * the caller's own rights. */
void suggest_selectors(const struct report_request *request, bool may_change_kind, json_t *reply);
