/* The bounds-checked reader for all binary input.
 *
 * Reading past the end yields zeros and sets `failed` for good, so a parser may read a whole
 * structure and check once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const uint8_t *at;
    size_t left;
    bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size_bytes)
{
    return (struct cursor){.at = bytes, .left = size_bytes};
}

static inline void cursor_fail(struct cursor *cursor)
{
    cursor->left = 0;
    cursor->failed = true;
}

/* Steps over some bytes and returns them, or NULL if there are too few. */
static inline const uint8_t *cursor_take(struct cursor *cursor, uint64_t size_bytes)
{
    const uint8_t *bytes = cursor->at;

    if (size_bytes > cursor->left || !bytes) {
        cursor_fail(cursor);
        return NULL;
    }
    cursor->at += size_bytes;
    cursor->left -= size_bytes;
    return bytes;
}

/* Steps over some bytes and returns a cursor over those alone. */
static inline struct cursor cursor_split(struct cursor *cursor, uint64_t size_bytes)
{
    const uint8_t *bytes = cursor_take(cursor, size_bytes);

    return bytes ? cursor_over(bytes, size_bytes) : (struct cursor){.failed = true};
}

/* Reads a value of any type, in the machine's byte order and at any alignment. */
#define cursor_read(cursor, type)                                   \
    ({                                                              \
        type value_ = {0};                                          \
        const uint8_t *bytes_ = cursor_take(cursor, sizeof value_); \
        if (bytes_)                                                 \
            memcpy(&value_, bytes_, sizeof value_);                 \
        value_;                                                     \
    })

static inline uint64_t cursor_leb(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0;

    for (unsigned shift = 0; shift < 64 && cursor->left;) {
        uint8_t byte = *cursor->at++;

        cursor->left--;
        value |= (uint64_t)(byte & 0x7f) << shift;
        shift += 7;
        if (byte < 0x80)
            return is_signed && (byte & 0x40) && shift < 64 ? value | UINT64_MAX << shift : value;
    }
    cursor_fail(cursor);
    return 0;
}

static inline uint64_t cursor_uleb(struct cursor *cursor)
{
    return cursor_leb(cursor, false);
}

static inline int64_t cursor_sleb(struct cursor *cursor)
{
    return (int64_t)cursor_leb(cursor, true);
}

/* Reads an index into something that has `count` items. */
static inline uint32_t cursor_index(struct cursor *cursor, uint64_t count)
{
    uint64_t index = cursor_uleb(cursor);

    if (index < count && index <= UINT32_MAX)
        return (uint32_t)index;
    cursor_fail(cursor);
    return 0;
}

/* Reads the length of a list whose items take at least a byte each. */
static inline uint32_t cursor_count(struct cursor *cursor)
{
    return cursor_index(cursor, cursor->left);
}

/* Reads a NUL-terminated string, which stays where it is. */
static inline const char *cursor_string(struct cursor *cursor)
{
    size_t length = cursor->left ? strnlen((const char *)cursor->at, cursor->left) : 0;

    return (const char *)cursor_take(cursor, length + 1) ?: "";
}
