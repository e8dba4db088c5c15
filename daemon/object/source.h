/* Bytes that are read on demand, wherever they are kept. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/buffer.h"

struct source {
    /* Like pread: fewer bytes at the end, and -1 if they cannot be had just now. */
    ssize_t (*read)(void *context, uint64_t offset, void *bytes, size_t size_bytes);
    void *context;
};

/* Reads a descriptor directly, which may block. */
struct source source_of_fd(int *fd);

struct source source_of_buffer(struct buffer *buffer);

/* Visits each entry of a table, which is read a piece at a time as it may have megabytes. */
void source_each_entry(struct source source, uint64_t offset, uint64_t size_bytes,
                       size_t entry_bytes, void (*visit)(void *context, const void *entry),
                       void *context);
