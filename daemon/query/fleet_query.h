/* Fills an answer from the fleet, in place of the store. Its coverage is yet to be finished. */
#pragma once

#include "query/query.h"

MUST_CHECK struct error *fleet_query_run(const struct sources *sources, struct needs needs,
                                         struct answer *answer);
