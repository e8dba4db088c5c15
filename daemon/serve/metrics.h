/* The summary that Prometheus scrapes, in its text format. Runs on a worker. */
#pragma once

#include <stddef.h>

#include "base/buffer.h"
#include "control/control.h"

#define METRICS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* For an ordinary user, it has only what every local user can see anyway. */
void metrics_write(const struct control *control, struct rights rights, struct buffer *out);
