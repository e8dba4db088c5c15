/* Copies of files in memory, which can be read at leisure after their mount has gone. */
#pragma once

#include "base/file.h"
#include "base/timed_call.h"
#include "symbol/lookup/search.h"

/* Whether any of its files is deleted, or on a mount that may go. */
bool file_copy_is_needed(const struct search *search, struct root_mounts roots);

/* Lets go of those files. Returns whether copies, which take at most `room_bytes`, have taken the
 * places of all. */
bool file_copy_replace(struct search *search, struct root_mounts roots,
                       struct timed_calls *timed_calls, size_t room_bytes);
