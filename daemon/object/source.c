#include "object/source.h"

#include <stdalign.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

static ssize_t read_fd(void *fd, uint64_t offset, void *bytes, size_t size_bytes)
{
    return offset > INT64_MAX ? 0 : pread(*(int *)fd, bytes, size_bytes, (off_t)offset);
}

struct source source_of_fd(int *fd)
{
    return (struct source){read_fd, fd};
}

static ssize_t read_buffer(void *context, uint64_t offset, void *bytes, size_t size_bytes)
{
    const struct buffer *buffer = context;

    if (offset >= buffer->count)
        return 0;
    size_bytes = MIN(size_bytes, buffer->count - offset);
    memcpy(bytes, buffer->at + offset, size_bytes);
    return (ssize_t)size_bytes;
}

struct source source_of_buffer(struct buffer *buffer)
{
    return (struct source){read_buffer, buffer};
}

void source_each_entry(struct source source, uint64_t offset, uint64_t size_bytes,
                       size_t entry_bytes, void (*visit)(void *context, const void *entry),
                       void *context)
{
    alignas(max_align_t) uint8_t piece[24 * 1024];
    size_t piece_bytes = sizeof piece - sizeof piece % entry_bytes;

    for (uint64_t at = 0; at < size_bytes; at += piece_bytes) {
        ssize_t got =
            source.read(source.context, offset + at, piece, MIN(piece_bytes, size_bytes - at));

        for (size_t i = 0; got > 0 && i < (size_t)got / entry_bytes; i++)
            visit(context, piece + i * entry_bytes);
    }
}
