#include "serve/socket.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/listener.h>
#include <poll.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "serve/dispatch.h"
#include "serve/listener.h"
#include "serve/outbox.h"
#include "serve/peer.h"
#include "serve/socket_file.h"

enum {
    MAX_REQUEST_BYTES = 64 * 1024,
    MAX_CLIENTS_PER_USER = 128,
    MAX_ORDINARY_CLIENTS = 256,
    IDLE_SECONDS = 60
};

struct client {
    struct job job;
    struct socket_server *server;
    LIST_ENTRY(client) link;
    struct peer peer;
    struct rights rights; /* as of its last request */
    int fd;
    struct bufferevent *stream; /* NULL once it has broken */
    bool busy;                  /* a worker has the job */
    bool input_ended;
    struct buffer request, reply;
};

struct socket_server {
    struct event_base *loop;
    struct workers *workers;
    const struct control *control;
    char *path;
    struct evconnlistener *listener;
    LIST_HEAD(, client) clients;
};

static void close_client(struct client *client)
{
    if (client->stream)
        bufferevent_free(TAKE(client->stream));
    if (client->busy)
        return;
    LIST_REMOVE(client, link);
    peer_deinit(&client->peer);
    buffer_deinit(&client->request);
    buffer_deinit(&client->reply);
    memory_free(client);
}

static void send_reply(struct client *client)
{
    struct outbox *outbox = client->server->control->outbox;
    struct error *error = outbox_check(outbox, client->peer.uid, client->reply.count);

    if (error) {
        buffer_deinit(&client->reply);
        dispatch_write_error(error, &client->reply);
    }
    outbox_send(outbox, client->rights, client->fd, &client->reply,
                bufferevent_get_output(client->stream));
}

/* Takes the error, sends it, and then hangs up. */
static void refuse(struct client *client, struct error *error)
{
    bufferevent_disable(client->stream, EV_READ);
    evbuffer_drain(bufferevent_get_input(client->stream), SIZE_MAX);
    client->input_ended = true;
    dispatch_write_error(error, &client->reply);
    send_reply(client);
}

static void run_request(struct job *job)
{
    struct client *client = (struct client *)job;
    /* One that has only ended its requests still wants the replies. */
    struct control control = control_for_client(client->server->control, client->fd, POLLHUP);

    client->rights = peer_rights(&client->peer);
    dispatch_line(&control, client->rights, buffer_string(&client->request), client->request.count,
                  &client->reply);
}

static void finish_request(struct job *job)
{
    struct client *client = (struct client *)job;

    client->busy = false;
    if (client->stream && client->reply.count)
        send_reply(client);
    else
        close_client(client);
}

/* Moves the next line that is not blank into `request`. The last needs no line end. */
static bool take_request(struct client *client, struct evbuffer *input)
{
    do {
        ev_ssize_t line_end = evbuffer_search(input, "\n", 1, NULL).pos;
        size_t size_bytes = line_end >= 0         ? (size_t)line_end + 1
                            : client->input_ended ? evbuffer_get_length(input)
                                                  : 0;

        if (size_bytes == 0)
            return false;
        client->request.count = 0;
        evbuffer_remove(input, buffer_room(&client->request, size_bytes), size_bytes);
        client->request.count = size_bytes;
    } while (strspn(buffer_string(&client->request), " \t\r\n") == client->request.count);
    return true;
}

/* A request starts only when the last reply has gone, so a client that does not read holds one. */
static void proceed(struct bufferevent *stream, void *self)
{
    struct client *client = self;
    struct evbuffer *input = bufferevent_get_input(stream);

    if (client->busy || evbuffer_get_length(bufferevent_get_output(stream)) > 0) {
        bufferevent_disable(stream, EV_READ);
        return;
    }
    if (take_request(client, input)) {
        struct error *error = workers_submit(client->server->workers, &client->job);

        client->busy = !error;
        bufferevent_disable(stream, EV_READ);
        if (error)
            refuse(client, error);
    } else if (client->input_ended) {
        close_client(client);
    } else if (evbuffer_get_length(input) >= MAX_REQUEST_BYTES) {
        refuse(client,
               error_create(ERROR_LIMIT, "a request may have %d bytes at most", MAX_REQUEST_BYTES));
    } else {
        bufferevent_enable(stream, EV_READ);
    }
}

static void on_stream_event(struct bufferevent *stream, short what, void *self)
{
    struct client *client = self;

    if (what == (BEV_EVENT_EOF | BEV_EVENT_READING)) {
        client->input_ended = true;
        proceed(stream, client);
    } else {
        close_client(client);
    }
}

/* One person may have many uids, so ordinary users have a limit together too. */
static struct error *check_room(const struct socket_server *server, const struct client *newcomer)
{
    size_t max_ordinary = MIN(MAX_ORDINARY_CLIENTS, file_descriptor_limit() / 4);
    size_t of_user = 0, ordinary = 0;
    const struct client *client;

    LIST_FOREACH (client, &server->clients, link) {
        of_user += client->peer.uid == newcomer->peer.uid;
        ordinary += !peer_is_owner(&client->peer);
    }
    if (of_user > MAX_CLIENTS_PER_USER)
        return error_create(ERROR_LIMIT, "one user may have %d connections at most",
                            MAX_CLIENTS_PER_USER);
    if (!peer_is_owner(&newcomer->peer) && ordinary > max_ordinary)
        return error_create(ERROR_LIMIT, "ordinary users may have %zu connections together at most",
                            max_ordinary);
    return NULL;
}

static void on_connection(struct evconnlistener *listener, evutil_socket_t fd,
                          struct sockaddr *address, int address_bytes, void *self)
{
    const struct timeval idle = {IDLE_SECONDS, 0};
    struct socket_server *server = self;
    struct client *client = memory_new(struct client);

    *client = (struct client){
        .job = {.run = run_request, .finish = finish_request}, .server = server, .fd = fd};
    LIST_INSERT_HEAD(&server->clients, client, link);
    client->stream =
        bufferevent_socket_new(evconnlistener_get_base(listener), fd, BEV_OPT_CLOSE_ON_FREE);
    if (!client->stream || !peer_identify(fd, &client->peer)) {
        close_client(client);
        return;
    }
    client->job.uid = client->rights.uid = client->peer.uid;
    bufferevent_setcb(client->stream, proceed, proceed, on_stream_event, client);
    bufferevent_setwatermark(client->stream, EV_READ, 0, MAX_REQUEST_BYTES);
    bufferevent_set_timeouts(client->stream, &idle, &idle);
    bufferevent_set_max_single_write(client->stream, MIB);

    struct error *error = check_room(server, client);
    if (error)
        refuse(client, error);
    else
        bufferevent_enable(client->stream, EV_READ);
}

static struct error *listen_at_path(struct socket_server *server)
{
    int fd = -1;

    TRY(socket_file_claim(server->path, &fd));
    if (server->listener)
        listener_retire(server->listener);
    server->listener = evconnlistener_new(server->loop, on_connection, server,
                                          LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, fd);
    listener_guard(server->listener);
    return NULL;
}

struct error *socket_server_create(struct event_base *loop, struct workers *workers,
                                   const struct control *control, const char *path,
                                   struct socket_server **created)
{
    AUTO_FREE char *copy = memory_copy_string(path);
    AUTO_FREE struct socket_server *server = memory_new(struct socket_server);

    *server =
        (struct socket_server){.loop = loop, .workers = workers, .control = control, .path = copy};
    TRY(listen_at_path(server));
    copy = NULL;
    *created = TAKE(server);
    return NULL;
}

struct error *socket_server_check(struct socket_server *server)
{
    if (access(server->path, F_OK) == 0 || errno != ENOENT)
        return NULL;
    TRY(listen_at_path(server));
    log_warning("%s had been deleted, and is made again", server->path);
    return NULL;
}

void socket_server_destroy(struct socket_server *server)
{
    unlink(server->path);
    evconnlistener_free(server->listener);
    for (struct client *client = LIST_FIRST(&server->clients), *next; client; client = next) {
        next = LIST_NEXT(client, link);
        close_client(client);
    }
    memory_free(server->path);
    memory_free(server);
}
