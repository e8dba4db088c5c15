#include "serve/outbox.h"

#include <sys/queue.h>

enum {
    MAX_UNREAD_MIB = 64,
    SMALL_REPLY_BYTES = 64 * KIB
};

struct parcel {
    LIST_ENTRY(parcel) link;
    uint32_t uid;
    size_t size_bytes;
};

struct outbox {
    LIST_HEAD(, parcel) parcels;
};

struct outbox *outbox_create(void)
{
    return memory_new(struct outbox);
}

void outbox_destroy(struct outbox *outbox)
{
    free(outbox);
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
    free(parcel);
    free((void *)bytes);
}

void outbox_send(struct outbox *outbox, uint32_t uid, struct buffer *reply, struct evbuffer *output)
{
    struct parcel *parcel = memory_new(struct parcel);

    *parcel = (struct parcel){.uid = uid, .size_bytes = reply->count};
    LIST_INSERT_HEAD(&outbox->parcels, parcel, link);
    evbuffer_add_reference(output, buffer_take_string(reply), parcel->size_bytes, on_gone, parcel);
}
