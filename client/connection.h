/* One request to the daemon, and its reply. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/json.h"

/* Gives the reply's line. Without a path, tries $PROFD_SOCKET, or else the user's own daemon and
 * then the system's. An error that the daemon sends is returned as one. */
MUST_CHECK struct error *connection_ask(const char *path, const json_t *request,
                                        struct buffer *reply);
