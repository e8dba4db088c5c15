/* /debug/pprof/profile, as Go programs serve it: the next so many seconds, or else a past window.
 */
#pragma once

#include "serve/exchange.h"

struct pulls {
    struct event_base *loop;
    struct workers *workers;
    LIST_HEAD(, pull) waiting;
};

/* Ends the exchange, sooner or later. */
void pulls_serve(struct pulls *pulls, struct exchange *exchange);

/* Refuses those that still wait. The workers must have been destroyed. */
void pulls_cancel(struct pulls *pulls);
