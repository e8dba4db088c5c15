#include "record/accounts.h"

#include "record/grain.h"

/* Threads whose end was lost would stay for ever. */
enum {
    MAX_THREADS = 1 << 18
};

struct account {
    struct thread_usage last;
    int64_t dictionary_id;
    uint32_t labels;
};

void accounts_deinit(struct accounts *accounts)
{
    map_each (entry, &accounts->by_thread)
        memory_free(entry->value);
    map_deinit(&accounts->by_thread);
}

static uint64_t rise_of(enum measure measure, uint64_t before, uint64_t after)
{
    uint64_t grain = measure == MEASURE_RUN_NS      ? GRAIN_FINE_NS
                     : measure <= MEASURE_SYSTEM_NS ? GRAIN_COARSE_NS
                                                    : 1;

    return grain_round(after, grain) - grain_round(before, grain);
}

/* A pass's reading can come after a later one, so counters that seem to fall are left alone.
 * The run time need not rise with the others: it stands still while stolen time is taken off it. */
static void charge_rise(struct accounts *accounts, struct account *account,
                        const struct thread_usage *now)
{
    struct usage rise = {0};
    bool has_risen = false;

    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
        if (now->since_birth[measure] > account->last.since_birth[measure]) {
            rise.of[measure] =
                rise_of(measure, account->last.since_birth[measure], now->since_birth[measure]);
            account->last.since_birth[measure] = now->since_birth[measure];
            has_risen = true;
        }
    }
    if (has_risen)
        bucket_add_usage(&accounts->ledger->bucket, account->labels, &rise);
}

/* Of a thread that has a past elsewhere, only what was sampled is known to be recent. */
static struct thread_usage starting_point(const struct accounts *accounts,
                                          const struct thread_usage *first, int64_t time_ns,
                                          uint64_t sampled_ns)
{
    struct thread_usage start = *first;
    __u64 *run_ns = &start.since_birth[MEASURE_RUN_NS];
    int64_t born_ns = (int64_t)first->born_ns;

    if (born_ns >= accounts->known_since_ns &&
        !(accounts->threads_join && time_ns - born_ns > NS_PER_S))
        return (struct thread_usage){first->thread, first->born_ns};
    *run_ns -= sampled_ns < *run_ns ? sampled_ns : *run_ns;
    return start;
}

void accounts_enter(struct accounts *accounts, const struct thread_usage *usage, int64_t time_ns,
                    uint32_t labels, uint64_t sampled_ns)
{
    if (!usage->thread)
        return;
    if (accounts->by_thread.count >= MAX_THREADS) {
        accounts_deinit(accounts);
        accounts->known_since_ns = time_ns;
    }

    struct account *account = map_get(&accounts->by_thread, usage->thread);
    if (!account) {
        account = memory_new(struct account);
        map_put(&accounts->by_thread, usage->thread, account);
    }
    /* A thread that executes a program takes its leader's birth time, which is earlier. */
    if (!account->last.thread || usage->born_ns > account->last.born_ns)
        account->last = starting_point(accounts, usage, time_ns, sampled_ns);
    account->labels = labels;
    account->dictionary_id = accounts->ledger->dictionary_id;
    charge_rise(accounts, account, usage);
}

void accounts_close(struct accounts *accounts, const struct thread_usage *usage)
{
    AUTO_FREE struct account *account = map_remove(&accounts->by_thread, usage->thread);

    if (account && usage->born_ns <= account->last.born_ns &&
        account->dictionary_id == accounts->ledger->dictionary_id)
        charge_rise(accounts, account, usage);
}
