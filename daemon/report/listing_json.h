/* Writes a listing into a reply. */
#pragma once

#include "report/listing.h"

/* Sets `instructions`, `lines` and `sources`. */
void listing_write(const struct listing *listing, const struct answer *answer, const json_t *params,
                   json_t *reply);
