/* Rewrites a profile of addresses as the profile that reports read: its frames have demangled names
 * and no addresses, so stacks that read the same are one stack. */
#pragma once

#include "profile/dictionary.h"
#include "profile/profile.h"

void naming_apply(struct dictionary *dictionary, struct profile *profile);
