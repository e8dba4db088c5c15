#include "object/source.h"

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
