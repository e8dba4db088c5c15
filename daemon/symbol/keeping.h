/* Decides which code is worth keeping. A compiler never runs out of functions that are sampled
 * once, so past a file's first few, only those that are hot, or that a query wants, are kept. */
#pragma once

#include "store/reader.h"
#include "symbol/request.h"
#include "symbol/search.h"

struct code_wishes {
    address_list addresses;
    kernel_function_list kernel_functions;
};

void code_wishes_deinit(struct code_wishes *wishes);

/* Adds to the request what the store lacks and the search's files can give. `sampled` may be NULL.
 */
MUST_CHECK struct error *keeping_plan(struct store_reader *reader, const char *identity,
                                      const struct search *search, const struct code_wishes *wishes,
                                      const address_list *sampled, struct request *request);
