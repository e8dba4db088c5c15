/* Files inside JSON. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

char *base64_encode(const struct buffer *bytes);

/* Appends. False if the text is not base64. */
bool base64_decode(const char *text, struct buffer *bytes);
