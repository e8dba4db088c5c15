/* Hands a request to the one thread that can serve it, and waits for that. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

struct mailbox {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    void *waiting, *in_service;

    /* Tells the server that there is something to take. */
    void (*ring)(void *server);
    void *server;
};

#define MAILBOX_FOR(ring_, server_)                                                           \
    ((struct mailbox){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, NULL, NULL, ring_, \
                      server_})

/* Returns false if it was not taken by the deadline, and so never will be. */
bool mailbox_send(struct mailbox *mailbox, void *request, int64_t deadline_ns);

/* For the server. NULL if nothing waits; anything else is its own until it says that it is done. */
void *mailbox_take(struct mailbox *mailbox);
void mailbox_done(struct mailbox *mailbox);
