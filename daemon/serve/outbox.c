#include "serve/outbox.h"

#include <sys/queue.h>

#include "base/array.h"

enum {
    MAX_UNREAD_MIB = 64,
    SMALL_REPLY_BYTES = 64 * KIB
};

struct unread_reply {
    LIST_ENTRY(unread_reply) link;
    uint32_t uid;
    size_t size_bytes;
    struct memory_account account;
};

struct outbox {
    struct memory_budget *budget;
    LIST_HEAD(, unread_reply) unread_replies;
};

struct outbox *outbox_create(struct memory_budget *budget)
{
    return memory_copy(&(struct outbox){budget}, sizeof(struct outbox));
}

void outbox_destroy(struct outbox *outbox)
{
    memory_free(outbox);
}

struct error *outbox_check(const struct outbox *outbox, uint32_t uid, size_t size_bytes)
{
    const struct unread_reply *unread_reply;
    size_t unread_bytes = 0;

    LIST_FOREACH (unread_reply, &outbox->unread_replies, link)
        unread_bytes += unread_reply->uid == uid ? unread_reply->size_bytes : 0;
    if (size_bytes <= SMALL_REPLY_BYTES || unread_bytes < MAX_UNREAD_MIB * MIB)
        return NULL;
    return error_create(ERROR_LIMIT,
                        "your other connections have over %d MiB of replies unread (read them, or "
                        "close them)",
                        MAX_UNREAD_MIB);
}

static void on_gone(const void *bytes, size_t size_bytes, void *self)
{
    struct unread_reply *unread_reply = self;

    LIST_REMOVE(unread_reply, link);
    memory_free((void *)bytes);
    memory_account_close(&unread_reply->account);
    memory_free(unread_reply);
}

void outbox_send(struct outbox *outbox, struct rights rights, int client_fd, struct buffer *reply,
                 struct evbuffer *output)
{
    struct unread_reply *unread_reply = memory_new(struct unread_reply);

    *unread_reply = (struct unread_reply){.uid = rights.uid, .size_bytes = reply->count};
    memory_account_for_reply(&unread_reply->account, outbox->budget, reply->count, rights.full,
                             client_fd);
    LIST_INSERT_HEAD(&outbox->unread_replies, unread_reply, link);
    array_fit(reply);
    evbuffer_add_reference(output, TAKE(reply->at), unread_reply->size_bytes, on_gone,
                           unread_reply);
    buffer_deinit(reply);
}
