/* Counts the replies that clients have not read yet, so that those who stall cannot fill the
 * memory. Used on the loop only. */
#pragma once

#include <event2/buffer.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/memory_budget.h"
#include "profile/filter.h"

struct outbox;

struct outbox *outbox_create(struct memory_budget *budget);

/* After the loop, which may still hold replies. */
void outbox_destroy(struct outbox *outbox);

/* Refuses a large reply to a user who has too much unread. */
MUST_CHECK struct error *outbox_check(const struct outbox *outbox, uint32_t uid, size_t size_bytes);

/* Moves a reply to a stream's output. */
void outbox_send(struct outbox *outbox, struct rights rights, int client_fd, struct buffer *reply,
                 struct evbuffer *output);
