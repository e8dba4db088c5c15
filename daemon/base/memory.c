#include "base/memory.h"

#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/log.h"

static _Thread_local struct memory_meter *current_meter;

void memory_use_meter(struct memory_meter *meter)
{
    current_meter = meter;
}

struct memory_meter *memory_meter(void)
{
    return current_meter;
}

/* With the word that malloc keeps before each block. */
static void count_block(void *block, int64_t sign)
{
    struct memory_meter *meter = current_meter;

    if (!meter || !block)
        return;
    meter->live_bytes += sign * (int64_t)(malloc_usable_size(block) + sizeof(size_t));
    meter->peak_bytes = MAX(meter->peak_bytes, meter->live_bytes);
}

static void *or_abort(void *memory)
{
    if (!memory) {
        log_error("out of memory");
        abort();
    }
    count_block(memory, 1);
    return memory;
}

void *memory_alloc(size_t count, size_t size_bytes)
{
    return or_abort(calloc(count ?: 1, size_bytes ?: 1));
}

void *memory_resize(void *old, size_t count, size_t size_bytes)
{
    count_block(old, -1);
    return or_abort(reallocarray(old, count ?: 1, size_bytes ?: 1));
}

void memory_free(void *memory)
{
    count_block(memory, -1);
    free(memory);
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
