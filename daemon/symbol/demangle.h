/* From a symbol to the function's name as people know it. */
#pragma once

#include "base/buffer.h"

/* Appends the name. C++ and Rust are demangled, and stay raw if that fails. The pieces and copies
 * that a compiler makes of a function (.cold, .isra.0, .llvm.123) all get the function's name. */
void demangle(const char *symbol, struct buffer *name);
