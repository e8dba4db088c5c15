/* Rewrites a profile of addresses as the profile that reports read. Its frames have demangled names
 * and lines instead of addresses, and each inlined call is a frame of its own, so stacks that read
 * the same are one stack. */
#pragma once

#include "profile/dictionary.h"
#include "profile/profile.h"
#include "symbol/debug_info_set.h"

/* Rewrites the dictionary's frames and stacks, and gives each old stack's new id. Unless it
 * `joins`, stacks that read the same keep ids of their own, which is faster. The caller frees the
 * array. */
uint32_t *naming_apply(struct dictionary *dictionary, const struct debug_info_set *files,
                       enum detail detail, bool joins);
