#include "serve/exchange.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/keyvalq_struct.h>
#include <poll.h>

#include "base/file.h"
#include "base/text.h"
#include "serve/dispatch.h"
#include "serve/outbox.h"

#define NOBODY UINT32_MAX /* who has shown no token */
#define PLAIN_TEXT "text/plain; charset=utf-8"

/* evhttp's own parser refuses a key without a value, which is how people write a flag. */
static json_t *parse_query(const char *text)
{
    AUTO_FREE char *copy = memory_copy_string(text ?: "");
    AUTO_JSON json_t *query = json_object();

    for (char *rest = copy, *pair; (pair = strsep(&rest, "&"));) {
        size_t key_bytes, value_bytes;
        AUTO_FREE char *key = evhttp_uridecode(strsep(&pair, "="), true, &key_bytes);
        AUTO_FREE char *value = evhttp_uridecode(pair ?: "", true, &value_bytes);

        if (!key || !value || strlen(key) != key_bytes || strlen(value) != value_bytes ||
            !text_is_utf8(key))
            return NULL;
        if (*key && !json_object_get(query, key))
            json_object_set_new(query, key, json_array());
        json_array_append_new(json_object_get(query, key), json_text(value));
    }
    return TAKE(query);
}

struct exchange *exchange_create(struct evhttp_request *request, const struct control *control)
{
    struct exchange *exchange = memory_new(struct exchange);

    exchange->request = request;
    exchange->control = control;
    exchange->client_fd = file_duplicate(bufferevent_getfd(
        evhttp_connection_get_bufferevent(evhttp_request_get_connection(request))));
    exchange->rights.uid = NOBODY;
    exchange->query = parse_query(evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request)));
    return exchange;
}

struct control exchange_control(const struct exchange *exchange)
{
    return control_for_client(exchange->control, exchange->client_fd, POLLRDHUP);
}

void exchange_add_header(struct exchange *exchange, const char *name, const char *value)
{
    evhttp_add_header(evhttp_request_get_output_headers(exchange->request), name, value);
}

static json_t *read_value(const struct param *param, json_t *text)
{
    const char *word = json_string_value(text);

    if (param->type == PARAM_FLAG && (!*word || text_has_word("1 true yes", word)))
        return json_true();
    if (param->type == PARAM_FLAG && text_has_word("0 false no", word))
        return json_false();
    /* As on the socket, a number is a time in seconds since the epoch. */
    if (param->type == PARAM_TIME && strspn(word, "0123456789") > 8 &&
        !word[strspn(word, "0123456789.")])
        return json_sprintf("@%s", word);
    return json_incref(text);
}

struct error *exchange_read_params(const struct exchange *exchange, json_t **read)
{
    AUTO_JSON json_t *params = json_object();
    const char *name;
    json_t *values;

    json_object_foreach (exchange->query, name, values) {
        const struct param *param = method_param_named(exchange->method, name);

        if (!param || param->repeatable)
            json_object_set(params, name, values);
        else if (json_array_size(values) == 1)
            json_object_set_new(params, name, read_value(param, json_array_get(values, 0)));
        else
            return error_create(ERROR_INVALID, "%s is given more than once", name);
    }
    *read = TAKE(params);
    return NULL;
}

static int status_for(const struct error *error)
{
    switch (error->code) {
    case ERROR_INVALID:
    case ERROR_AMBIGUOUS:
    case ERROR_LIMIT:
        return HTTP_BADREQUEST;
    case ERROR_UNKNOWN_METHOD:
        return HTTP_NOTFOUND;
    case ERROR_PERMISSION:
        return 403;
    case ERROR_UNAVAILABLE:
        return HTTP_SERVUNAVAIL;
    default:
        return HTTP_INTERNAL;
    }
}

static void write_error(struct exchange *exchange)
{
    AUTO_FREE char *message = text_escape(exchange->error->message, TEXT_TERMINAL);

    exchange->status = exchange->status ?: status_for(exchange->error);
    buffer_deinit(&exchange->body);
    exchange->type = exchange->speaks_json ? "application/json" : PLAIN_TEXT;
    if (exchange->speaks_json) {
        dispatch_write_error(exchange->error, &exchange->body);
    } else {
        buffer_printf(&exchange->body, "%s\n", message);
        error_destroy(exchange->error);
    }
}

void exchange_send(struct exchange *exchange)
{
    struct evhttp_request *request = exchange->request;
    struct outbox *outbox = exchange->control->outbox;

    exchange->error =
        exchange->error ?: outbox_check(outbox, exchange->rights.uid, exchange->body.count);
    if (exchange->error)
        write_error(exchange);
    exchange_add_header(exchange, "Content-Type", exchange->type ?: PLAIN_TEXT);
    exchange_add_header(exchange, "Content-Security-Policy",
                        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
                        "connect-src 'self'; base-uri 'none'; form-action 'none'; "
                        "frame-ancestors 'none'; require-trusted-types-for 'script'");
    exchange_add_header(exchange, "X-Content-Type-Options", "nosniff");
    exchange_add_header(exchange, "Referrer-Policy", "no-referrer");
    exchange_add_header(exchange, "Cache-Control", "no-store");

    if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD && exchange->body.count)
        outbox_send(outbox, exchange->rights, exchange->client_fd, &exchange->body,
                    evhttp_request_get_output_buffer(request));
    evhttp_send_reply(request, exchange->status ?: HTTP_OK, NULL, NULL);
    buffer_deinit(&exchange->body);
    json_decref(exchange->query);
    file_close_at(&exchange->client_fd);
    memory_free(exchange);
}

void exchange_refuse(struct exchange *exchange, int status, struct error *error)
{
    exchange->status = status;
    exchange->error = error;
    exchange_send(exchange);
}

void exchange_finish(struct exchange *exchange)
{
    if (!exchange->error && !exchange->type)
        exchange->error = error_create(ERROR_UNAVAILABLE, "profd is stopping");
    exchange_send(exchange);
}

static void finish(struct job *job)
{
    exchange_finish((struct exchange *)job);
}

void exchange_submit(struct exchange *exchange, struct workers *workers, void (*run)(struct job *))
{
    exchange->job = (struct job){.run = run, .finish = finish, .uid = exchange->rights.uid};

    struct error *error = workers_submit(workers, &exchange->job);
    if (error)
        exchange_refuse(exchange, HTTP_SERVUNAVAIL, error);
}
