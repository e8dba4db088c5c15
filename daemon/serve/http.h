/* The HTTP server: its address and its connections. routes.h has what it answers. */
#pragma once

#include <stdint.h>

#include "control/control.h"
#include "serve/workers.h"

struct http_options {
    const char *host;
    struct workers *scrapers; /* for /metrics alone, so that it never waits for a query */
    uint16_t port;            /* 0 for any that is free */
};

struct http_server;

MUST_CHECK struct error *http_server_create(struct event_base *loop, struct workers *workers,
                                            const struct control *control,
                                            const struct http_options *options,
                                            struct http_server **server);

/* The workers must have been destroyed. */
void http_server_destroy(struct http_server *server);

const char *http_server_address(const struct http_server *server);
