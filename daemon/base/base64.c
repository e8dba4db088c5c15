#include "base/base64.h"

#include <resolv.h>

char *base64_encode(const struct buffer *bytes)
{
    size_t size_bytes = (bytes->count + 2) / 3 * 4 + 1;
    char *text = memory_alloc(size_bytes, 1);

    b64_ntop(bytes->at, bytes->count, text, size_bytes);
    return text;
}

bool base64_decode(const char *text, struct buffer *bytes)
{
    size_t room_bytes = strlen(text) / 4 * 3 + 3;
    int size_bytes = b64_pton(text, buffer_room(bytes, room_bytes), room_bytes);

    bytes->count += size_bytes > 0 ? (size_t)size_bytes : 0;
    return size_bytes >= 0;
}
