/* A window's marks as JSON, for the reports and for the method that sets them. */
#pragma once

#include "base/json.h"
#include "profile/filter.h"
#include "store/pins.h"

/* Sets `marks`. Without full rights there are none. */
MUST_CHECK struct error *marks_write(struct store *store, struct rights rights, struct span window,
                                     json_t *reply);
