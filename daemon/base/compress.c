#include "base/compress.h"

#include <zstd.h>

#include "base/log.h"

/* Higher levels gain little on varints, and their tables cost megabytes. */
enum {
    LEVEL = 1
};
#define MAX_PLAIN_BYTES (256 * MIB)

void compress_pack(const struct buffer *plain, struct buffer *packed)
{
    packed->count = 0;
    if (plain->count == 0)
        return;

    size_t bound = ZSTD_compressBound(plain->count);
    AUTO_FREE void *scratch = memory_resize(NULL, bound, 1);
    ZSTD_CCtx *context = ZSTD_createCCtx();

    /* SQLite has no checksums, and damage that still decodes would be a wrong answer. */
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, LEVEL);

    size_t size_bytes = ZSTD_compress2(context, scratch, bound, plain->at, plain->count);
    ZSTD_freeCCtx(context);
    if (ZSTD_isError(size_bytes)) {
        log_error("cannot compress: %s", ZSTD_getErrorName(size_bytes));
        abort();
    }
    buffer_put(packed, scratch, size_bytes);
}

bool compress_unpack(const struct buffer *packed, struct buffer *plain)
{
    plain->count = 0;
    if (packed->count == 0)
        return true;

    unsigned long long size_bytes = ZSTD_getFrameContentSize(packed->at, packed->count);
    if (size_bytes > MAX_PLAIN_BYTES)
        return false;
    if (!compress_unpack_into(packed->at, packed->count, buffer_room(plain, size_bytes),
                              size_bytes))
        return false;
    plain->count = size_bytes;
    return true;
}

bool compress_unpack_into(const void *packed, size_t packed_bytes, void *plain, size_t plain_bytes)
{
    return ZSTD_decompress(plain, plain_bytes, packed, packed_bytes) == plain_bytes;
}
