#include "serve/http.h"

#include <errno.h>
#include <event2/bufferevent.h>
#include <event2/http.h>
#include <netdb.h>

#include "base/text.h"
#include "serve/listener.h"
#include "serve/routes.h"

enum {
    MAX_HEADER_BYTES = 16 * 1024,
    CROWDED_CONNECTIONS = 128,
    IDLE_SECONDS = 30
};

struct http_server {
    struct evhttp *http;
    struct site site;
    char *address;
    struct evconnlistener *listener;
    ARRAY(struct bufferevent *) streams;
    struct event *sweep;
};

/* evhttp does not count connections, or say when one ends. But it clears a stream's callbacks when
 * it is done with it, and a reference of our own lets us look. */
static void release_ended_streams(evutil_socket_t unused, short what, void *self)
{
    struct http_server *server = self;
    size_t kept = 0;

    array_each (stream, &server->streams) {
        bufferevent_event_cb on_event;

        bufferevent_getcb(*stream, NULL, NULL, &on_event, NULL);
        if (on_event)
            server->streams.at[kept++] = *stream;
        else
            bufferevent_decref(*stream);
    }
    server->streams.count = kept;
    if (kept == 0)
        event_del(server->sweep);
}

/* The stream closes its own descriptor. If evhttp did, the number could be used again while our
 * reference still has events waiting on it. */
static struct bufferevent *create_stream(struct event_base *loop, void *self)
{
    struct http_server *server = self;
    struct bufferevent *created = bufferevent_socket_new(loop, -1, BEV_OPT_CLOSE_ON_FREE);

    release_ended_streams(-1, 0, server);
    event_add(server->sweep, &(struct timeval){5, 0});
    bufferevent_setwatermark(created, EV_READ, 0, 2 * MAX_HEADER_BYTES);
    bufferevent_incref(created);
    array_push(&server->streams, created);

    /* Then ten come in a second, and the idle limit holds those to three hundred. */
    if (server->streams.count >= CROWDED_CONNECTIONS)
        listener_pause(server->listener);
    return created;
}

static char *format_address(const char *host, const char *port)
{
    return memory_format(strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, port);
}

static struct error *bind_address(struct http_server *server, const struct http_options *options)
{
    struct sockaddr_storage bound;
    socklen_t size_bytes = sizeof bound;
    char host[NI_MAXHOST], port[NI_MAXSERV];

    errno = EADDRNOTAVAIL; /* libevent leaves it alone if the name is unknown */
    struct evhttp_bound_socket *handle =
        evhttp_bind_socket_with_handle(server->http, options->host, options->port);
    if (!handle) {
        return error_create(
            ERROR_FAILED,
            "cannot listen on %s port %u: %s (set listen to another address, or to off)",
            options->host, options->port, strerror(errno));
    }
    if (getsockname(evhttp_bound_socket_get_fd(handle), (struct sockaddr *)&bound, &size_bytes) <
            0 ||
        getnameinfo((struct sockaddr *)&bound, size_bytes, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return error_from_errno("cannot tell which address is in use");
    server->address = format_address(host, port);
    server->site.is_loopback = text_starts_with(host, "127.") || strcmp(host, "::1") == 0;
    server->listener = evhttp_bound_socket_get_listener(handle);
    listener_guard(server->listener);
    return NULL;
}

struct error *http_server_create(struct event_base *loop, struct workers *workers,
                                 const struct control *control, const struct http_options *options,
                                 struct http_server **created)
{
    struct http_server *server = memory_new(struct http_server);

    *server = (struct http_server){.http = evhttp_new(loop),
                                   .site = {.control = control,
                                            .workers = workers,
                                            .scrapers = options->scrapers,
                                            .pulls = {loop, workers}}};
    evhttp_set_allowed_methods(server->http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
    evhttp_set_max_headers_size(server->http, MAX_HEADER_BYTES);
    evhttp_set_max_body_size(server->http, 0);
    evhttp_set_timeout(server->http, IDLE_SECONDS);
    server->sweep = event_new(loop, -1, EV_PERSIST, release_ended_streams, server);
    evhttp_set_bevcb(server->http, create_stream, server);
    evhttp_set_gencb(server->http, routes_serve, &server->site);

    struct error *error = bind_address(server, options);
    if (error)
        http_server_destroy(server);
    else
        *created = server;
    return error;
}

void http_server_destroy(struct http_server *server)
{
    pulls_cancel(&server->site.pulls);
    evhttp_free(server->http);
    array_each (stream, &server->streams)
        bufferevent_decref(*stream);
    array_deinit(&server->streams);
    event_free(server->sweep);
    memory_free(server->address);
    memory_free(server);
}

const char *http_server_address(const struct http_server *server)
{
    return server->address;
}
