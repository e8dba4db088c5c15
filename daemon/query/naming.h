/* Rewrites a profile of addresses as the profile that reports read. Its frames have demangled names
 * and lines instead of addresses, and each inlined call is a frame of its own, so stacks that read
 * the same are one stack. */
#pragma once

#include "profile/dictionary.h"
#include "profile/profile.h"
#include "query/file_notes.h"

void naming_apply(struct dictionary *dictionary, struct profile *profile,
                  const struct file_notes *files, enum detail detail);
