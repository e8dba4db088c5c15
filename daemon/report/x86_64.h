/* What the names of an x86-64 kernel's entry points say about how it was entered. */
#pragma once

#include "base/buffer.h"

enum kernel_entry {
    ENTRY_NONE, /* this function is no entry point */
    ENTRY_SYSCALL,
    ENTRY_EXCEPTION,
    ENTRY_INTERRUPT,
};

/* Appends the name of the system call or the exception, if the function tells it. */
enum kernel_entry arch_kernel_entry(const char *function, struct buffer *name);
