/* From a request's text to its reply's. Runs on a worker. */
#pragma once

#include "base/buffer.h"
#include "control/control.h"

/* Appends one line: the answer, or an error. */
void dispatch_line(const struct control *control, struct rights rights, const char *request,
                   size_t size_bytes, struct buffer *reply);

/* Takes the error. */
void dispatch_write_error(struct error *error, struct buffer *reply);
