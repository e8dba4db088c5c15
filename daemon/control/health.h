/* Whether all of the daemon's background jobs are working. */
#pragma once

#include "control/control.h"

/* Reports for the jobs that cannot do so themselves, as one that hangs cannot. */
void health_check(const struct control *control);

/* Names what is failing, in words that anybody may read. It does not wait for anything. */
MUST_CHECK struct error *health_summarize(const struct control *control);
