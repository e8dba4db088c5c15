/* One HTTP request and its answer. */
#pragma once

#include <event2/http.h>

#include "control/control.h"
#include "protocol/methods.h"
#include "serve/workers.h"

struct exchange {
    struct job job;
    struct evhttp_request *request;
    const struct control *control;
    int client_fd; /* a duplicate, since evhttp may close its own while a worker looks */
    struct rights rights;
    json_t *query; /* each key with the list of its values; NULL if it is malformed */
    const struct method *method;

    /* The answer, which a worker may fill in. */
    const char *type;
    struct buffer body;
    struct error *error; /* it takes the body's place */
    int status;          /* 0 to let it follow from the error */
    bool speaks_json;
};

struct exchange *exchange_create(struct evhttp_request *request, const struct control *control);

/* The control for a worker's queries. */
struct control exchange_control(const struct exchange *exchange);

void exchange_add_header(struct exchange *exchange, const char *name, const char *value);

/* The query, as the parameters of the exchange's method. They are not yet normalized. */
MUST_CHECK struct error *exchange_read_params(const struct exchange *exchange, json_t **params);

/* Each of these ends the exchange, and frees it. */
void exchange_send(struct exchange *exchange);
void exchange_refuse(struct exchange *exchange, int status, struct error *error);
void exchange_submit(struct exchange *exchange, struct workers *workers, void (*run)(struct job *));

/* Likewise, after a job. One that has left neither a type nor an error has never run. */
void exchange_finish(struct exchange *exchange);
