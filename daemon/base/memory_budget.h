/* One limit on the memory of all queries, and of the replies that clients have not read yet.
 *
 * An allocation cannot fail. Instead, code whose memory grows with the data asks first whether it
 * may go on. When the budget is spent, replies that have lain unread go first. Then the largest
 * query loses, so that it never makes a small one fail. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/queue.h>

#include "base/error.h"
#include "base/memory.h"

struct memory_budget;

struct memory_budget *memory_budget_create(size_t limit_bytes);
void memory_budget_destroy(struct memory_budget *budget);
void memory_budget_set_limit(struct memory_budget *budget, size_t limit_bytes);

/* The share of one query, or of one reply. Its members are the budget's. */
struct memory_account {
    struct memory_meter meter;
    struct memory_budget *budget;
    LIST_ENTRY(memory_account) link;

    /* Never falls, since freed memory stays resident until the heap is trimmed. */
    size_t held_bytes;
    bool is_privileged;
    bool is_leaving; /* it is about to be closed */
    atomic_bool is_refused;

    int client_fd; /* of a large reply; else -1 */
    int64_t opened_ns;
};

/* Charges what the calling thread allocates to the account, until it leaves. With no budget, it
 * has no limit. */
void memory_account_enter(struct memory_account *account, struct memory_budget *budget);
void memory_account_leave(struct memory_account *account);

/* If the reply loses its memory, its client is disconnected. */
void memory_account_for_reply(struct memory_account *account, struct memory_budget *budget,
                              size_t size_bytes, bool is_privileged, int client_fd);

void memory_account_close(struct memory_account *account);

/* The rest are about the calling thread's account. Without one, everything fits. */

/* While ordinary users hold over half of the budget, it is they who lose. */
void memory_budget_set_privileged(bool is_privileged);

/* Whether the query may go on, and allocate so much more. It may wait a moment for a larger one to
 * end, so no lock may be held. Once it has said no, it always does. */
bool memory_budget_allows(size_t more_bytes);

/* The same, as an error for the client. */
MUST_CHECK struct error *memory_budget_check(size_t more_bytes);

/* How much more the query could have, if it were the only one. */
size_t memory_budget_room_bytes(void);
