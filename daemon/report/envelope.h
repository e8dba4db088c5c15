/* What every answer says about itself: the window, the totals, and how far it can be trusted. */
#pragma once

#include "base/json.h"
#include "query/query.h"

json_t *envelope_create(const struct answer *answer);
