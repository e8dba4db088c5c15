/* When to give a query up. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* A zeroed one never runs out. */
struct query_deadline {
    int64_t limit_ms;
    int64_t since_ns;
    int client_fd;
    short hang_ups; /* what poll says of that when the client has gone; 0 if there is none */
    const _Atomic int64_t *stop_ns; /* unless NULL or 0, no query goes on beyond that */
};

MUST_CHECK struct error *query_deadline_check(const struct query_deadline *deadline);
