/* Decides who may ask over HTTP. */
#pragma once

#include "serve/exchange.h"

/* Whether a Host header is one of this host's: a web page elsewhere can point a name of its own
 * here, but not an address. `names` has spaces between its words. */
bool guard_knows_host(const char *header, const char *names);

/* Takes the token out of the request, and gives the exchange its rights. */
MUST_CHECK struct error *guard_identify(struct exchange *exchange);

/* Whether it shows one, right or wrong. */
bool guard_has_token(const struct exchange *exchange);
