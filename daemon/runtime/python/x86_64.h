/* What reading CPython takes on x86-64. */
#pragma once

enum {
    GLIBC_KEYS = 0x310 /* from the thread pointer: the values of its first pthread keys */
};
