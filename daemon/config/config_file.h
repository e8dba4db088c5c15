/* Reads profd.conf: lines of `key = value`, however an editor has saved them. */
#pragma once

#include "base/buffer.h"
#include "config/config.h"

/* `path` is for messages only. */
MUST_CHECK struct error *config_file_parse(struct config *config, const char *path,
                                           const struct buffer *bytes);
