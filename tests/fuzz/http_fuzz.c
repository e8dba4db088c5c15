/* The input is three lines: the method and query of a URL, a Host header and an Authorization
 * header. Parameters that are accepted must be in a form that a second check leaves as it is. */
#include <event2/event.h>
#include <event2/http.h>
#include <event2/http_struct.h>

#include "examples.h"
#include "fuzz.h"
#include "protocol/params.h"
#include "serve/guard.h"

#define NOW_MS INT64_C(1798171200000)

static struct control control;
static struct evhttp_connection *connection; /* it is never opened */

static void prepare(void)
{
    control.tokens = tokens_create();
    connection = evhttp_connection_base_new(event_base_new(), NULL, "127.0.0.1", 0);
}

static bool read_params(const struct exchange *exchange)
{
    AUTO_JSON json_t *given = NULL;
    AUTO_JSON json_t *normal = NULL;
    AUTO_JSON json_t *again = NULL;

    if (error_dismiss(exchange_read_params(exchange, &given)
                          ?: params_normalize(exchange->method, given, NOW_MS, "", &normal)))
        return false;
    assert(!error_dismiss(params_normalize(exchange->method, normal, NOW_MS, "", &again)));
    assert(json_equal(normal, again));
    return true;
}

static bool read_request(struct evhttp_request *request)
{
    AUTO_FREE struct exchange *exchange = exchange_create(request, &control);
    AUTO_JSON json_t *query = exchange->query;

    /* No token has been issued. */
    assert(error_dismiss(guard_identify(exchange)));
    exchange->method = method_named(evhttp_uri_get_path(request->uri_elems));
    return query && exchange->method && read_params(exchange);
}

static bool run(struct cursor input)
{
    AUTO_FREE char *text = fuzz_string(input);
    struct evhttp_request *request = evhttp_request_new(NULL, NULL);
    char *rest = text;

    request->evcon = connection;
    request->uri_elems = evhttp_uri_parse_with_flags(strsep(&rest, "\n"), EVHTTP_URI_NONCONFORMANT);

    bool is_known = guard_knows_host(strsep(&rest, "\n"), "box other");
    evhttp_add_header(request->input_headers, "Authorization", rest ?: "");

    bool is_read = request->uri_elems && read_request(request);
    evhttp_request_free(request);
    return is_known && is_read;
}

static void sow_example(const struct method *method, json_t *params)
{
    AUTO_BUFFER struct buffer query = {0};
    const char *name;
    json_t *value;

    json_object_foreach (params, name, value)
        buffer_printf(&query, "%s=%s&", name, json_string_value(value) ?: "");
    fuzz_sow_text("%s?%s", method->name, buffer_string(&query));
}

static void sow(void)
{
    examples_each(sow_example);
    fuzz_sow_text("top?token=a&pid=1,2&pid=3&comm=%%c3%%a9+b&whole\n[::1]:9919\nBearer abc");
    fuzz_sow_text("ps?since=1600041600.5&user=root\nBox.:80\nBasic dXNlcjp0b2tlbg==");
}

FUZZ_TARGET(http, run, sow, prepare)
