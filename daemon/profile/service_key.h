/* Which processes are runs of one service. */
#pragma once

#include "profile/dictionary.h"

/* A hash of the labels that outlast a restart. A container gets a new id when it is replaced, and
 * may get a new name. A pod gets a new name and cgroup. */
uint64_t service_key(const struct dictionary *dictionary, uint32_t labels);
