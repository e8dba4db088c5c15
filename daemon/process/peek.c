#include "process/peek.h"

#include <string.h>
#include <sys/uio.h>

#include "base/memory.h"

bool peek(uint32_t tid, uint64_t address, void *bytes, size_t size_bytes)
{
    memset(bytes, 0, size_bytes);
    return process_vm_readv((pid_t)tid, &(struct iovec){bytes, size_bytes}, 1,
                            &(struct iovec){(void *)address, size_bytes}, 1,
                            0) == (ssize_t)size_bytes;
}

uint64_t peek_word(uint32_t tid, uint64_t address)
{
    uint64_t word;

    return peek(tid, address, &word, sizeof word) ? word : 0;
}

bool peek_is_string(uint32_t tid, uint64_t address, const char *text)
{
    size_t size_bytes = strlen(text) + 1;
    AUTO_FREE char *found = memory_alloc(size_bytes, 1);

    return peek(tid, address, found, size_bytes) && memcmp(found, text, size_bytes) == 0;
}
