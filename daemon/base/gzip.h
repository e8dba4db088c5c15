/* gzip, for those who ask for it. It is packed for speed. */
#pragma once

#include "base/buffer.h"

/* Appends. */
void gzip_pack(const struct buffer *plain, struct buffer *out);
