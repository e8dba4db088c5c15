/* What the names of an x86-64 kernel's entry points say about how it was entered. */
#pragma once

#include "base/buffer.h"

enum way_in {
    WAY_NONE, /* this function is no entry point */
    WAY_SYSCALL,
    WAY_EXCEPTION,
    WAY_INTERRUPT,
};

/* Appends the name of the system call or the exception, if the function tells it. */
enum way_in arch_way_in(const char *function, struct buffer *name);
