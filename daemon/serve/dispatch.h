/* From a request's text to its reply's. Runs on a worker. */
#pragma once

#include "base/buffer.h"
#include "control/control.h"
#include "protocol/methods.h"

MUST_CHECK struct error *dispatch_find(const char *name, const struct method **method);

/* `params` need not be normalized, and may be NULL. */
MUST_CHECK struct error *dispatch_call(const struct control *control, struct rights rights,
                                       const struct method *method, const json_t *params,
                                       json_t **reply);

/* Appends one line: the answer, or an error. */
void dispatch_line(const struct control *control, struct rights rights, const char *request,
                   size_t size_bytes, struct buffer *reply);

/* Takes the error. */
void dispatch_write_error(struct error *error, struct buffer *reply);
