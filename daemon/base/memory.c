#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"

static void *or_abort(void *memory)
{
    if (!memory) {
        log_error("out of memory");
        abort();
    }
    return memory;
}

void *memory_alloc(size_t count, size_t size_bytes)
{
    return or_abort(calloc(count ?: 1, size_bytes ?: 1));
}

void *memory_resize(void *old, size_t count, size_t size_bytes)
{
    return or_abort(reallocarray(old, count ?: 1, size_bytes ?: 1));
}

void *memory_copy(const void *bytes, size_t size_bytes)
{
    void *copy = memory_resize(NULL, size_bytes, 1);
    return size_bytes ? memcpy(copy, bytes, size_bytes) : copy;
}

char *memory_copy_string(const char *text)
{
    return memory_copy(text, strlen(text) + 1);
}

char *memory_format(const char *format, ...)
{
    va_list arguments;
    char *text;

    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return or_abort(length < 0 ? NULL : text);
}
