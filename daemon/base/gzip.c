#include "base/gzip.h"

#include <zlib.h>

void gzip_pack(const struct buffer *plain, struct buffer *out)
{
    enum {
        GZIP_WINDOW_BITS = 16 + MAX_WBITS,
        USUAL_MEMORY_LEVEL = 8
    };
    z_stream stream = {plain->at, (uInt)plain->count};

    deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, USUAL_MEMORY_LEVEL,
                 Z_DEFAULT_STRATEGY);
    stream.avail_out = (uInt)deflateBound(&stream, plain->count);
    stream.next_out = buffer_room(out, stream.avail_out);
    deflate(&stream, Z_FINISH);
    out->count += stream.total_out;
    deflateEnd(&stream);
}
