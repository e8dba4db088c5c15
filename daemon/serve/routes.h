/* What each HTTP path answers, and to whom. None of them changes anything. */
#pragma once

#include "serve/pull.h"

struct site {
    const struct control *control;
    struct workers *workers, *scrapers;
    struct pulls pulls;
    bool is_loopback;
};

void routes_serve(struct evhttp_request *request, void *self);
