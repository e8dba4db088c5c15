#include "base/compress.h"

#include <sys/param.h>
#include <zlib.h>
#include <zstd.h>

#include "base/log.h"

/* Level 12 takes six times as long, to save a twentieth of machine code and less of varints. */
enum {
    LEVEL = 2
};
#define MAX_PLAIN_BYTES (256 * MIB)

/* Each packing has to index what it may refer to. */
#define MAX_PRELUDE_BYTES (128 * KIB)

void compress_pack(const struct buffer *plain, struct buffer *packed)
{
    compress_pack_with((struct compress_hints){0}, plain, packed);
}

void compress_pack_with(struct compress_hints hints, const struct buffer *plain,
                        struct buffer *packed)
{
    struct cursor prelude = hints.prelude;

    packed->count = 0;
    if (plain->count == 0)
        return;

    size_t bound = ZSTD_compressBound(hints.head_bytes) + ZSTD_compressBound(plain->count);
    AUTO_FREE void *scratch = memory_resize(NULL, bound, 1);
    ZSTD_CCtx *context = ZSTD_createCCtx();

    /* SQLite has no checksums, and damage that still decodes would be a wrong answer. */
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, LEVEL);

    cursor_take(&prelude, prelude.left - MIN(prelude.left, MAX_PRELUDE_BYTES));
    ZSTD_CCtx_refPrefix(context, prelude.at, prelude.left);
    ZSTD_CCtx_setPledgedSrcSize(context, plain->count);

    ZSTD_outBuffer out = {scratch, bound};
    ZSTD_inBuffer in = {plain->at, hints.head_bytes};
    size_t left = hints.head_bytes ? ZSTD_compressStream2(context, &out, &in, ZSTD_e_flush) : 0;

    in.size = plain->count;
    left = left ?: ZSTD_compressStream2(context, &out, &in, ZSTD_e_end);
    ZSTD_freeCCtx(context);
    if (left) {
        log_error("cannot compress: %s", ZSTD_getErrorName(left));
        abort();
    }
    buffer_put(packed, scratch, out.pos);
}

static bool unpack(struct cursor prelude, const void *packed, size_t packed_bytes, void *plain,
                   size_t plain_bytes)
{
    ZSTD_DCtx *context = ZSTD_createDCtx();

    if (!context)
        return false;
    ZSTD_DCtx_refPrefix(context, prelude.at, prelude.left);

    size_t size_bytes = ZSTD_decompressDCtx(context, plain, plain_bytes, packed, packed_bytes);
    ZSTD_freeDCtx(context);
    return size_bytes == plain_bytes;
}

size_t compress_plain_bytes(const struct buffer *packed)
{
    unsigned long long size_bytes = ZSTD_getFrameContentSize(packed->at, packed->count);

    return size_bytes > MAX_PLAIN_BYTES ? 0 : size_bytes;
}

bool compress_unpack(const struct buffer *packed, struct buffer *plain)
{
    return compress_unpack_after((struct cursor){0}, packed, plain);
}

bool compress_unpack_after(struct cursor prelude, const struct buffer *packed, struct buffer *plain)
{
    plain->count = 0;
    if (packed->count == 0)
        return true;

    unsigned long long size_bytes = ZSTD_getFrameContentSize(packed->at, packed->count);
    if (size_bytes > MAX_PLAIN_BYTES)
        return false;
    if (!unpack(prelude, packed->at, packed->count, buffer_room(plain, size_bytes), size_bytes))
        return false;
    plain->count = size_bytes;
    return true;
}

bool compress_unpack_into(const void *packed, size_t packed_bytes, void *plain, size_t plain_bytes)
{
    return unpack((struct cursor){0}, packed, packed_bytes, plain, plain_bytes);
}

void compress_gzip(const struct buffer *plain, struct buffer *out)
{
    enum {
        GZIP_WINDOW_BITS = 16 + MAX_WBITS,
        USUAL_MEMORY_LEVEL = 8
    };
    z_stream stream = {.next_in = plain->at, .avail_in = (uInt)plain->count};

    deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, USUAL_MEMORY_LEVEL,
                 Z_DEFAULT_STRATEGY);
    stream.avail_out = (uInt)deflateBound(&stream, plain->count);
    stream.next_out = buffer_room(out, stream.avail_out);
    deflate(&stream, Z_FINISH);
    out->count += stream.total_out;
    deflateEnd(&stream);
}
