/* What every comparison says about its base. */
#pragma once

#include "base/json.h"
#include "query/query.h"

/* Whether rates can be told from one side. */
bool base_is_known(const struct answer *answer);

/* Adds the base's envelope, and its warnings, to the window's envelope. */
void base_describe(const struct answer *base, const struct answer *now, const json_t *params,
                   json_t *reply);
