/* The calling thread's capabilities. Threads that it starts later begin with the same. */
#pragma once

#include <linux/capability.h>
#include <stdbool.h>
#include <stdint.h>

#define CAPABILITY(name) (UINT64_C(1) << CAP_##name)

/* Whether all of a set are in effect. */
bool capabilities_have(uint64_t set);

/* Gives up all others for good, also for the programs that it executes. */
bool capabilities_keep_only(uint64_t set);
