/* Reads profd.conf: lines of `key = value`, in UTF-8, with any line ends. */
#pragma once

#include "base/buffer.h"
#include "config/config.h"

/* `path` is for messages only. */
MUST_CHECK struct error *config_file_parse(struct config *config, const char *path,
                                           const struct buffer *bytes);
