#include "serve/listener.h"

#include <event2/event.h>

static void resume(evutil_socket_t unused, short what, void *listener)
{
    evconnlistener_enable(listener);
}

void listener_pause(struct evconnlistener *listener)
{
    const struct timeval moment = {0, 100000};

    evconnlistener_disable(listener);
    event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, resume, listener, &moment);
}

static void destroy(evutil_socket_t unused, short what, void *listener)
{
    evconnlistener_free(listener);
}

void listener_retire(struct evconnlistener *listener)
{
    evconnlistener_disable(listener);
    event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, destroy, listener,
                    &(struct timeval){1, 0});
}

static void on_error(struct evconnlistener *listener, void *unused)
{
    listener_pause(listener);
}

void listener_guard(struct evconnlistener *listener)
{
    evconnlistener_set_error_cb(listener, on_error);
}
