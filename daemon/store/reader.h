/* Reads the history, on a connection of the calling thread's own. */
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "profile/pack.h"
#include "store/plan.h"
#include "store/select.h"
#include "store/store.h"

/* Reads as of one instant. `recent` are the buckets that were not yet committed a moment ago. They
 * carry on where the database ends, and take the place of any that it has gained since. */
MUST_CHECK struct error *store_read(struct store *store, struct plan_options options,
                                    enum profile_kind kind, const packed_buckets *recent,
                                    struct bucket_visitor visitor);

/* From the start of the earliest bucket to the end of the latest; zeros if there are none. */
MUST_CHECK struct error *store_read_span(struct store *store, struct span *span);

/* A connection for reading debug info, which sees the latest each time. It holds the database's
 * files, so it is for one piece of work. */
struct store_reader;

struct store_reader *store_reader_open(struct store *store);
void store_reader_close(struct store_reader *reader);

static inline void store_reader_close_at(struct store_reader **reader)
{
    store_reader_close(*reader);
}

/* Fills an empty buffer with a file's packed debug info. It stays empty if there is none. */
MUST_CHECK struct error *store_read_debug_info(struct store_reader *reader, const char *identity,
                                               struct buffer *debug_info);

/* Fills an empty list with where a file's kept code lies, by start, without its bytes. */
MUST_CHECK struct error *store_list_code(struct store_reader *reader, const char *identity,
                                         kept_code_list *list);

/* Fills an empty buffer with one blob of it. It stays empty if there is none. */
MUST_CHECK struct error *store_read_code(struct store_reader *reader, const char *identity,
                                         uint64_t start, struct buffer *packed);
