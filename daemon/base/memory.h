/* Allocation and scope-bound cleanup.
 *
 * Every queue and cache has a budget, so a failed allocation means that the machine is beyond
 * help: these functions abort instead of returning NULL. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Returns zeroed memory. */
__attribute__((returns_nonnull, malloc)) void *memory_alloc(size_t count, size_t size_bytes);
__attribute__((returns_nonnull)) void *memory_resize(void *old, size_t count, size_t size_bytes);
__attribute__((returns_nonnull)) void *memory_copy(const void *bytes, size_t size_bytes);
__attribute__((returns_nonnull)) char *memory_copy_string(const char *text);
__attribute__((returns_nonnull, format(printf, 1, 2))) char *memory_format(const char *format, ...);
void memory_free(void *memory);

/* Counts what one thread allocates and frees through these functions. */
struct memory_meter {
    int64_t live_bytes, peak_bytes;
};

/* For the calling thread. NULL is none. */
void memory_use_meter(struct memory_meter *meter);
struct memory_meter *memory_meter(void);

#define memory_new(type) ((type *)memory_alloc(1, sizeof(type)))

#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_FREE CLEANUP(memory_free_at)

static inline void memory_free_at(void *pointer)
{
    memory_free(*(void **)pointer);
}

/* Moves a pointer out of a variable, so that the variable's cleanup leaves it alone. */
#define TAKE(variable)                        \
    ({                                        \
        typeof(variable) taken_ = (variable); \
        (variable) = NULL;                    \
        taken_;                               \
    })
