/* Writes the fields of protocol buffers. pprof needs only these two wire types. */
#pragma once

#include "base/buffer.h"

/* A zero is left out, as the format allows. */
static inline void protobuf_put_number(struct buffer *out, unsigned field, uint64_t value)
{
    if (value) {
        buffer_put_uleb(out, (uint64_t)field << 3);
        buffer_put_uleb(out, value);
    }
}

static inline void protobuf_put_bytes(struct buffer *out, unsigned field, const void *bytes,
                                      size_t size_bytes)
{
    buffer_put_uleb(out, (uint64_t)field << 3 | 2);
    buffer_put_uleb(out, size_bytes);
    buffer_put(out, bytes, size_bytes);
}

/* A message, or a packed list. It is emptied for the next. */
static inline void protobuf_move(struct buffer *out, unsigned field, struct buffer *inner)
{
    protobuf_put_bytes(out, field, buffer_string(inner), inner->count);
    inner->count = 0;
}

/* A message whose fields, from the first on, are these numbers. */
#define protobuf_put_numbers(out, field, ...)                    \
    do {                                                         \
        const uint64_t values_[] = {__VA_ARGS__};                \
        AUTO_BUFFER struct buffer message_ = {0};                \
        for (unsigned i_ = 0; i_ < COUNT_OF(values_); i_++)      \
            protobuf_put_number(&message_, i_ + 1, values_[i_]); \
        protobuf_move(out, field, &message_);                    \
    } while (0)
