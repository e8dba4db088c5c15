/* Finds where a program's own code hands over to the system's libraries, and to the kernel. */
#pragma once

#include <stdint.h>

#include "profile/dictionary.h"

/* The part of a named stack whose leaf is the innermost frame of the program's own, or 0. `syscall`
 * may be empty: it helps to know its wrapper in a static binary. */
uint32_t own_code_of(const struct dictionary *dictionary, uint32_t stack, const char *syscall);
