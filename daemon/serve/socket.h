/* The Unix socket: one JSON object a line each way, answered in order. A client's fault ends only
 * its own connection. */
#pragma once

#include "control/control.h"
#include "serve/workers.h"

struct socket_server;

MUST_CHECK struct error *socket_server_create(struct event_base *loop, struct workers *workers,
                                              const struct control *control, const char *path,
                                              struct socket_server **server);

/* The workers must have been destroyed. Removes the socket's file. */
void socket_server_destroy(struct socket_server *server);

/* Makes its file again if that has been deleted. */
MUST_CHECK struct error *socket_server_check(struct socket_server *server);
