/* Fetches the kept code that some frames lie in, extracting it from their file first if need be. */
#pragma once

#include "base/error.h"
#include "profile/merge.h"
#include "query/query.h"
#include "symbol/code/code_blob.h"

struct code_blobs {
    code_blob_list list;         /* by start */
    struct debug_info file_info; /* as they are afterwards */
    bool is_pending;
};

void code_blobs_init(struct code_blobs *blobs);
void code_blobs_deinit(struct code_blobs *blobs);

/* The frames have their addresses, and are all of one object. Parts of the same functions that have
 * no samples come too, if they were kept. */
MUST_CHECK struct error *code_blobs_gather(struct code_blobs *blobs, const struct sources *sources,
                                           const struct answer *answer, const id_list *frames);
