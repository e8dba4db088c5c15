/* Fetches the kept code that some frames lie in, cutting it from their file first if need be. */
#pragma once

#include "base/error.h"
#include "profile/merge.h"
#include "query/query.h"
#include "symbol/piece.h"

struct pieces {
    piece_list list;         /* by start */
    struct notes file_notes; /* as they are afterwards */
    bool is_pending;
};

void pieces_init(struct pieces *pieces);
void pieces_deinit(struct pieces *pieces);

/* The frames have their addresses, and are all of one object. Parts of the same functions that have
 * no samples come too, if they were kept. */
MUST_CHECK struct error *pieces_gather(struct pieces *pieces, const struct sources *sources,
                                       const struct answer *answer, const id_list *frames);
