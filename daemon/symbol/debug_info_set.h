/* Gathers the debug info of the files that a profile's frames lie in. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "profile/debug_info.h"
#include "profile/dictionary.h"
#include "store/store.h"
#include "symbol/symbolizer.h"

/* How much is to be known about frames. More takes longer. */
enum detail {
    DETAIL_RECORDED,  /* the names that they were recorded with */
    DETAIL_NAMES,     /* and those found in debug files so far */
    DETAIL_LINES,     /* and lines and inlined calls, looked up now where they are missing */
    DETAIL_ADDRESSES, /* and each frame keeps its address */
};

struct debug_info_sources {
    struct store *store;
    struct symbolizer *symbolizer; /* NULL to look nothing up */
    bool only_new_addresses;       /* no fresh search for the debug files that were not found */
};

struct debug_info_set {
    ARRAY(struct debug_info) by_code; /* empty where there is none */
    uint32_t pending_files;           /* whose look-ups were not done in time */
};

MUST_CHECK struct error *debug_info_set_gather(struct debug_info_set *files,
                                               struct debug_info_sources sources,
                                               const struct dictionary *dictionary,
                                               enum detail detail);
void debug_info_set_deinit(struct debug_info_set *files);
