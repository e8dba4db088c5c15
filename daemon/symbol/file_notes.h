/* Gathers the notes of the files that a profile's frames lie in. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "profile/dictionary.h"
#include "profile/notes.h"
#include "store/store.h"
#include "symbol/symbolizer.h"

/* How much is to be known about frames. More takes longer. */
enum detail {
    DETAIL_RECORDED,  /* the names that they were recorded with */
    DETAIL_NAMES,     /* and those found in debug files so far */
    DETAIL_LINES,     /* and lines and inlined calls, looked up now where they are missing */
    DETAIL_ADDRESSES, /* and each frame keeps its address */
};

struct note_sources {
    struct store *store;
    struct symbolizer *symbolizer; /* NULL to look nothing up */
    bool only_new_addresses;       /* no fresh search for the debug files that were not found */
};

struct file_notes {
    ARRAY(struct notes) by_code; /* empty notes where there are none */
    uint32_t pending_files;      /* whose look-ups were not done in time */
};

MUST_CHECK struct error *file_notes_gather(struct file_notes *files, struct note_sources sources,
                                           const struct dictionary *dictionary, enum detail detail);
void file_notes_deinit(struct file_notes *files);
