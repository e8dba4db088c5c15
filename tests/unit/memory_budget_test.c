/* Who loses when the queries' memory runs out. */
#include <poll.h>
#include <semaphore.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/memory_budget.h"
#include "base/thread.h"
#include "unit.h"

#define LIMIT_BYTES (80 * MIB) /* of which 70 can be used */

struct rival {
    struct memory_budget *budget;
    size_t size_bytes;
    bool is_privileged;
    sem_t has_memory;
    atomic_bool may_end;
    pthread_t thread;
    struct error *error;
};

static void *rival_main(void *self)
{
    struct rival *rival = self;
    struct memory_account account;

    memory_account_enter(&account, rival->budget);
    memory_budget_set_privileged(rival->is_privileged);
    rival->error = memory_budget_check(rival->size_bytes);
    sem_post(&rival->has_memory);
    while (!rival->error && !rival->may_end) {
        usleep(1000);
        rival->error = memory_budget_check(0);
    }
    memory_account_leave(&account);
    memory_account_close(&account);
    return NULL;
}

static void start(struct rival *rival)
{
    sem_init(&rival->has_memory, 0, 0);
    rival->thread = thread_start("rival", rival_main, rival);
    sem_wait(&rival->has_memory);
}

static struct error *finish(struct rival *rival)
{
    rival->may_end = true;
    pthread_join(rival->thread, NULL);
    return rival->error;
}

static void what_is_allocated_counts_until_the_query_ends(void **state)
{
    struct memory_budget *budget = memory_budget_create(LIMIT_BYTES);
    struct memory_account account;

    memory_account_enter(&account, budget);
    for (int i = 0; i < 3; i++) {
        AUTO_FREE void *block = memory_alloc(60, MIB);

        assert_true(memory_budget_allows(0));
    }
    memory_free(memory_alloc(71, MIB));
    assert_error(memory_budget_check(0), ERROR_LIMIT, "does not fit in the 80 MiB");
    memory_account_leave(&account);
    memory_account_close(&account);
    memory_budget_destroy(budget);
}

/* The second asks while the first holds its memory. Returns whether it is the first that loses. */
static bool first_loses(struct rival first, struct rival second)
{
    first.budget = second.budget = memory_budget_create(LIMIT_BYTES);
    start(&first);
    start(&second);

    struct error *of_first = finish(&first), *of_second = finish(&second);
    assert_true(!of_first != !of_second);
    assert_error(of_first ?: of_second, ERROR_LIMIT, "other queries");
    memory_budget_destroy(first.budget);
    return !of_second;
}

static void the_larger_query_loses(void **state)
{
    struct rival large = {.size_bytes = 60 * MIB}, small = {.size_bytes = 20 * MIB};

    assert_true(first_loses(large, small));
    assert_false(first_loses(small, large));
}

static void ordinary_users_keep_half_at_most(void **state)
{
    struct rival root = {.size_bytes = 45 * MIB, .is_privileged = true};

    assert_true(first_loses((struct rival){.size_bytes = 40 * MIB}, root));
    assert_false(first_loses((struct rival){.size_bytes = 30 * MIB}, root));
}

static void a_large_reply_that_is_not_read_loses_its_client(void **state)
{
    struct rival query = {memory_budget_create(LIMIT_BYTES), 20 * MIB};
    struct memory_account reply;
    int ends[2];

    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    memory_account_for_reply(&reply, query.budget, 60 * MIB, false, ends[0]);
    reply.opened_ns -= 10 * NS_PER_S;
    sem_init(&query.has_memory, 0, 0);
    query.thread = thread_start("rival", rival_main, &query);
    assert_int_equal(poll(&(struct pollfd){ends[1], POLLIN}, 1, 60000), 1);
    memory_account_close(&reply);
    assert_ok(finish(&query));
    close(ends[0]);
    close(ends[1]);
    memory_budget_destroy(query.budget);
}

GROUP(memory_budget, TEST(what_is_allocated_counts_until_the_query_ends),
      TEST(the_larger_query_loses), TEST(ordinary_users_keep_half_at_most),
      TEST(a_large_reply_that_is_not_read_loses_its_client))
