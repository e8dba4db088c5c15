#include "base/memory_budget.h"

#include <sys/param.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/thread.h"

/* Memory is granted in these steps, and the first is never refused: a method that changes
 * something must be able to say so. */
#define STEP_BYTES (512 * KIB)

#define WAIT_NS (3 * NS_PER_S)
#define POLL_NS (100 * NS_PER_MS)
#define TIME_TO_READ_NS (2 * NS_PER_S)

enum {
    /* For what is not counted: stacks, sorting, compression, and growth between two checks. */
    MARGIN_PARTS = 8
};

struct memory_budget {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    _Atomic size_t limit_bytes;
    LIST_HEAD(, memory_account) accounts; /* newest first */
};

struct memory_budget *memory_budget_create(size_t limit_bytes)
{
    struct memory_budget *budget = memory_new(struct memory_budget);

    *budget = (struct memory_budget){.lock = PTHREAD_MUTEX_INITIALIZER,
                                     .changed = PTHREAD_COND_INITIALIZER,
                                     .limit_bytes = limit_bytes};
    return budget;
}

void memory_budget_destroy(struct memory_budget *budget)
{
    memory_free(budget);
}

void memory_budget_set_limit(struct memory_budget *budget, size_t limit_bytes)
{
    budget->limit_bytes = limit_bytes;
}

static size_t usable_bytes(const struct memory_budget *budget)
{
    return budget->limit_bytes - budget->limit_bytes / MARGIN_PARTS;
}

static void add_account(struct memory_account *account)
{
    LOCK_SCOPE(&account->budget->lock);

    LIST_INSERT_HEAD(&account->budget->accounts, account, link);
}

void memory_account_enter(struct memory_account *account, struct memory_budget *budget)
{
    *account = (struct memory_account){.budget = budget, .held_bytes = STEP_BYTES, .client_fd = -1};
    if (!budget)
        return;
    add_account(account);
    memory_use_meter(&account->meter);
}

void memory_account_leave(struct memory_account *account)
{
    if (!account->budget)
        return;
    memory_use_meter(NULL);

    LOCK_SCOPE(&account->budget->lock);
    account->is_leaving = true;
}

void memory_account_for_reply(struct memory_account *account, struct memory_budget *budget,
                              size_t size_bytes, bool is_privileged, int client_fd)
{
    *account = (struct memory_account){
        .budget = budget,
        .held_bytes = size_bytes,
        .is_privileged = is_privileged,
        .client_fd = size_bytes > STEP_BYTES / 8 ? file_duplicate(client_fd) : -1,
        .opened_ns = clock_monotonic_ns(),
    };
    add_account(account);
}

void memory_account_close(struct memory_account *account)
{
    if (!account->budget)
        return;

    LOCK_SCOPE(&account->budget->lock);
    LIST_REMOVE(account, link);
    file_close_at(&account->client_fd);
    pthread_cond_broadcast(&account->budget->changed);
}

/* The meter is its first member. */
static struct memory_account *own_account(void)
{
    return (struct memory_account *)memory_meter();
}

void memory_budget_set_privileged(bool is_privileged)
{
    struct memory_account *account = own_account();

    if (!account)
        return;

    LOCK_SCOPE(&account->budget->lock);
    account->is_privileged = is_privileged;
}

struct holdings {
    size_t all_bytes, staying_bytes, ordinary_bytes;

    /* Those that could lose. */
    struct memory_account *oldest_reply, *largest, *largest_ordinary;
};

static struct memory_account *larger(struct memory_account *one, struct memory_account *other)
{
    return one && one->held_bytes >= other->held_bytes ? one : other;
}

static struct holdings add_up(struct memory_account *asking)
{
    struct holdings holdings = {.largest = asking};
    struct memory_account *account;

    LIST_FOREACH (account, &asking->budget->accounts, link) {
        holdings.all_bytes += account->held_bytes;
        if (account->is_leaving || account->is_refused)
            continue;
        holdings.staying_bytes += account->held_bytes;
        holdings.ordinary_bytes += account->is_privileged ? 0 : account->held_bytes;
        if (account->client_fd >= 0 && account->is_privileged <= asking->is_privileged)
            holdings.oldest_reply = account;
        if (account->client_fd >= 0 || account->held_bytes <= STEP_BYTES)
            continue;
        holdings.largest = larger(holdings.largest, account);
        if (!account->is_privileged)
            holdings.largest_ordinary = larger(holdings.largest_ordinary, account);
    }
    return holdings;
}

/* Returns false if a reply is in the way that has only just been sent. */
static bool refuse_one(const struct memory_budget *budget, struct holdings holdings)
{
    struct memory_account *reply = holdings.oldest_reply;

    if (reply && clock_monotonic_ns() < reply->opened_ns + TIME_TO_READ_NS)
        return false;
    if (reply) {
        shutdown(reply->client_fd, SHUT_RDWR);
        reply->is_refused = true;
    } else if (holdings.largest_ordinary && holdings.ordinary_bytes > usable_bytes(budget) / 2) {
        holdings.largest_ordinary->is_refused = true;
    } else {
        holdings.largest->is_refused = true;
    }
    return true;
}

static bool grow(struct memory_account *account, size_t wanted_bytes)
{
    struct memory_budget *budget = account->budget;
    int64_t deadline_ns = clock_monotonic_ns() + WAIT_NS;
    LOCK_SCOPE(&budget->lock);

    account->held_bytes = roundup(wanted_bytes, STEP_BYTES);
    account->is_refused |= account->held_bytes > usable_bytes(budget);
    while (!account->is_refused) {
        struct holdings holdings = add_up(account);

        if (holdings.all_bytes <= usable_bytes(budget))
            return true;
        if (holdings.staying_bytes > usable_bytes(budget) && refuse_one(budget, holdings))
            pthread_cond_broadcast(&budget->changed);
        else if (clock_monotonic_ns() < deadline_ns)
            clock_wait_until(&budget->changed, &budget->lock, clock_monotonic_ns() + POLL_NS);
        else
            account->is_refused = true;
    }
    return false;
}

bool memory_budget_allows(size_t more_bytes)
{
    struct memory_account *account = own_account();

    if (!account || account->is_refused)
        return !account;

    size_t wanted_bytes =
        (size_t)MAX(account->meter.peak_bytes, account->meter.live_bytes + (int64_t)more_bytes);
    return wanted_bytes <= account->held_bytes || grow(account, wanted_bytes);
}

struct error *memory_budget_check(size_t more_bytes)
{
    if (memory_budget_allows(more_bytes))
        return NULL;

    const struct memory_account *account = own_account();
    bool is_too_large = account->held_bytes > usable_bytes(account->budget);
    return error_create(ERROR_LIMIT,
                        "%s the %zu MiB of profd's query-memory (%sask about a shorter window or "
                        "fewer processes: profctl ps lists them, for --pid, --comm or --unit)",
                        is_too_large ? "the answer does not fit in" : "other queries are using",
                        account->budget->limit_bytes / MIB, is_too_large ? "" : "try again, or ");
}

size_t memory_budget_room_bytes(void)
{
    const struct memory_account *account = own_account();

    if (!account)
        return SIZE_MAX;
    return (size_t)MAX((int64_t)usable_bytes(account->budget) - account->meter.live_bytes, 0);
}
