/* Keeps a listener from using up the daemon's descriptors, or spinning once they are gone. */
#pragma once

#include <event2/listener.h>

/* Stops accepting for a moment. Clients wait in the kernel's backlog meanwhile. */
void listener_pause(struct evconnlistener *listener);

/* Makes it pause whenever accepting fails. */
void listener_guard(struct evconnlistener *listener);

/* Frees it once any pause is over. */
void listener_retire(struct evconnlistener *listener);
