/* The summary that Prometheus scrapes, in its text format. Runs on a worker. */
#pragma once

#include <stddef.h>

#include "base/buffer.h"
#include "control/control.h"

#define METRICS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

void metrics_write(const struct control *control, size_t hottest_functions, struct buffer *out);
