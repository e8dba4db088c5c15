#include "object/source.h"

#include <unistd.h>

static ssize_t read_fd(void *fd, uint64_t offset, void *bytes, size_t size_bytes)
{
    return offset > INT64_MAX ? 0 : pread(*(int *)fd, bytes, size_bytes, (off_t)offset);
}

struct source source_of_fd(int *fd)
{
    return (struct source){read_fd, fd};
}
