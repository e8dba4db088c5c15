/* The moments that explain a series: marks, and restarts. */
#pragma once

#include "base/json.h"
#include "query/query.h"
#include "store/pins.h"

/* Sets `marks`. Without full rights there are none. */
MUST_CHECK struct error *marks_write(struct store *store, struct rights rights, struct span window,
                                     json_t *reply);

/* Sets `restarts`. */
void marks_write_restarts(const struct coverage *coverage, json_t *reply);
