#include "serve/outbox.h"

#include <sys/queue.h>

#include "base/array.h"

enum {
    MAX_UNREAD_MIB = 64,
    SMALL_REPLY_BYTES = 64 * KIB
};

struct parcel {
    LIST_ENTRY(parcel) link;
    uint32_t uid;
    size_t size_bytes;
    struct memory_account account;
};

struct outbox {
    struct memory_budget *budget;
    LIST_HEAD(, parcel) parcels;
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
    const struct parcel *parcel;
    size_t unread_bytes = 0;

    LIST_FOREACH (parcel, &outbox->parcels, link)
        unread_bytes += parcel->uid == uid ? parcel->size_bytes : 0;
    if (size_bytes <= SMALL_REPLY_BYTES || unread_bytes < MAX_UNREAD_MIB * MIB)
        return NULL;
    return error_create(ERROR_LIMIT,
                        "your other connections have over %d MiB of replies unread (read them, or "
                        "close them)",
                        MAX_UNREAD_MIB);
}

static void on_gone(const void *bytes, size_t size_bytes, void *self)
{
    struct parcel *parcel = self;

    LIST_REMOVE(parcel, link);
    memory_free((void *)bytes);
    memory_account_close(&parcel->account);
    memory_free(parcel);
}

void outbox_send(struct outbox *outbox, struct rights rights, int client_fd, struct buffer *reply,
                 struct evbuffer *output)
{
    struct parcel *parcel = memory_new(struct parcel);

    *parcel = (struct parcel){.uid = rights.uid, .size_bytes = reply->count};
    memory_account_for_reply(&parcel->account, outbox->budget, reply->count, rights.full,
                             client_fd);
    LIST_INSERT_HEAD(&outbox->parcels, parcel, link);
    array_fit(reply);
    evbuffer_add_reference(output, TAKE(reply->at), parcel->size_bytes, on_gone, parcel);
    buffer_deinit(reply);
}
