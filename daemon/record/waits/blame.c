#include "record/waits/blame.h"

#include <sys/param.h>

#include "profile/cut.h"

enum {
    MAX_CHAIN = 32,
    USERS_KEPT = 8,
    LEAST_QUEUED_PARTS = 100, /* less of a scan's time than this part is not worth a row */
    KERNEL_NAMESPACE = 0,
};

struct cpu_users {
    struct cpu_user {
        struct blocker as;
        uint64_t weight_ns;
    } of[USERS_KEPT];
    uint64_t period_ns;
};

struct inner_id {
    struct {
        uint32_t pid_namespace, number;
    } key;
    struct thread *thread;
};

void blame_init(struct blame *blame, struct scan *scan)
{
    *blame = (struct blame){.scan = scan, .by_inner_id = TABLE_BY_KEY(struct inner_id)};
}

void blame_deinit(struct blame *blame)
{
    array_deinit(&blame->cpus);
    table_clear(&blame->by_inner_id);
}

static void add_blame(const struct blame *blame, uint32_t waiter, struct blocker by,
                      uint64_t weight_ns)
{
    struct dictionary *dictionary = blame->scan->dictionary;
    struct labels blocker = *dictionary_labels(dictionary, by.who),
                  wait = *dictionary_labels(dictionary, waiter), labels = labels_of_service(&wait);

    if (!weight_ns)
        return;
    blocker.of[LABEL_TID] = by.tid;
    blocker.of[LABEL_CAUSE] = by.cause;
    labels.of[LABEL_BLOCKER] = dictionary_add_labels(dictionary, &blocker);
    labels.of[LABEL_EVIDENCE] = by.evidence;
    labels.of[LABEL_PEER] = wait.of[LABEL_CAUSE] == CAUSE_NETWORK ? by.peer : 0;
    labels.of[LABEL_TASK] = wait.of[LABEL_TASK];
    labels.of[LABEL_THREAD] = wait.of[LABEL_THREAD];
    labels.of[LABEL_CAUSE] = wait.of[LABEL_CAUSE];
    labels.of[LABEL_TARGET] = wait.of[LABEL_TARGET];
    labels.of[LABEL_SITE] = wait.of[LABEL_SITE];
    /* A waker is known only at the end, so a report has to find the wait's earlier time. */
    if (by.evidence == BY_WAKER && wait.of[LABEL_EPISODE]) {
        labels.of[LABEL_TID] = wait.of[LABEL_TID];
        labels.of[LABEL_EPISODE] = wait.of[LABEL_EPISODE];
    }
    profile_add(&blame->scan->options.bucket_writer->bucket.profiles[PROFILE_BLAME],
                dictionary_add_labels(dictionary, &labels),
                by.stack ?: cut_add_root(dictionary, CUT_NOT_SAMPLED),
                (struct amount){1, weight_ns});
}

void blame_note_look(const struct blame *blame, struct thread *thread)
{
    if (thread->look.blocked)
        activities_begin(
            &thread->activities,
            (struct activity){.since_ns = thread->wait.since_ns,
                              .stack = thread->wait.stack,
                              .cause = scan_cause_of(blame->scan, thread->wait.labels)});
}

static void note_cpu_user(struct blame *blame, uint32_t cpu, struct cpu_user sampled)
{
    array_extend(&blame->cpus, (size_t)cpu + 1);

    struct cpu_users *users = &blame->cpus.at[cpu];
    struct cpu_user *user = users->of;
    while (user < users->of + USERS_KEPT - 1 && user->weight_ns && user->as.tid != sampled.as.tid)
        user++;
    users->period_ns = sampled.weight_ns;
    user->weight_ns += sampled.weight_ns;
    if (random_next(&blame->random) % user->weight_ns < sampled.weight_ns)
        user->as = sampled.as;
}

void blame_note_sample(struct blame *blame, struct thread *thread, const struct event *event,
                       uint64_t weight_ns, struct entry entry)
{
    const struct sample_event *sample = &event->sample;

    activities_begin(&thread->activities,
                     (struct activity){.since_ns = event->time_ns - (int64_t)weight_ns,
                                       .stack = thread->running.stack,
                                       .cause = CAUSE_CPU});
    note_cpu_user(blame, sample->cpu,
                  (struct cpu_user){{.who = entry.labels,
                                     .tid = sample->tid,
                                     .stack = entry.stack,
                                     .cause = CAUSE_CPU,
                                     .evidence = BY_ON_CPU},
                                    weight_ns});
    for (size_t slot = 0; slot < SAMPLE_LOCK_READINGS; slot++) {
        uint32_t word = (uint32_t)sample->lock_readings[slot];

        if (word && (word == thread->inner_tid || word == thread->token)) {
            thread->holding = (struct sampled_stack){event->time_ns, entry.stack};
            thread->held_word = (uint32_t)(sample->lock_readings[slot] >> 32);
        }
    }
}

static void set_blocker(const struct blame *blame, struct thread *waiter, struct blocker by)
{
    struct activities *past = &waiter->activities;

    waiter->wait.by = by;
    for (size_t i = 0; i < ACTIVITIES_KEPT; i++) {
        struct activity *activity = i ? &past->earlier[i - 1] : &past->latest;

        if (activity->stack == waiter->wait.stack &&
            (activity->until_ns ?: INT64_MAX) > waiter->wait.since_ns)
            activity->by = by;
    }
    if (by.evidence) {
        add_blame(blame, waiter->wait.labels, by, waiter->wait.unblamed_ns);
        waiter->wait.unblamed_ns = 0;
    }
}

/* The thread in that activity, or whoever made it wait then. `activity` may be NULL. */
static struct blocker head_of(const struct thread *thread, const struct activity *activity,
                              const struct thread *waiter)
{
    if (activity && activity->by.evidence && activity->by.tid != waiter->tid)
        return activity->by;
    return (struct blocker){.who = thread->labels,
                            .tid = thread->tid,
                            .stack = activity ? activity->stack : 0,
                            .cause = activity ? (uint8_t)activity->cause : CAUSE_OTHER};
}

/* A peer or a file lock gives only a process, which has a stack only if it has one thread. */
static struct blocker as_process(const struct thread *thread, struct blocker by)
{
    return thread->is_only_thread ? by
                                  : (struct blocker){.who = thread->labels, .cause = CAUSE_OTHER};
}

static void note_waker(struct blame *blame, struct thread *waiter, const struct event *event)
{
    const struct blocker_event *seen = &event->blocker;
    const struct thread *thread = scan_thread(blame->scan, seen->who.tid);
    struct blocker by = {.tid = seen->who.tid, .cause = CAUSE_OTHER};
    uint32_t who;

    if (thread && thread->labels && thread->pid == event->pid) {
        who = thread->labels;
        by = head_of(thread,
                     activities_find(&thread->activities, waiter->wait.since_ns, seen->seen_ns),
                     waiter);
    } else {
        who = by.who =
            sample_resolver_label(blame->scan->options.resolver, event, &seen->who).labels;
    }
    by.evidence = BY_WAKER;
    by.peer = who;
    waiter->wait.peer_count = 0;
    set_blocker(blame, waiter, by);
}

void blame_note_blocker(struct blame *blame, const struct event *event)
{
    const struct blocker_event *seen = &event->blocker;
    struct thread *waiter = scan_thread(blame->scan, seen->waiter_tid);

    if (!waiter || waiter->switches != seen->waiter_switches || !waiter->look.blocked ||
        !cause_can_be_blamed(scan_cause_of(blame->scan, waiter->wait.labels)) ||
        (waiter->wait.by.tid && waiter->wait.by.evidence != BY_PEER))
        return;
    if (event->type == EVENT_WAKER) {
        note_waker(blame, waiter, event);
    } else if (seen->who.tid != waiter->wait.peer) {
        waiter->wait.peer = seen->who.tid;
        waiter->wait.peer_count++;
    }
}

static void index_threads(struct blame *blame)
{
    map_each (entry, &blame->scan->by_tid) {
        struct thread *thread = entry->value;
        struct inner_id ids[] = {{{thread->pid_namespace, thread->inner_tid}, thread},
                                 {{KERNEL_NAMESPACE, thread->kernel_tid}, thread}};

        for (size_t i = 0; i < COUNT_OF(ids); i++)
            *(struct inner_id *)table_ensure(&blame->by_inner_id, &ids[i].key) = ids[i];
    }
}

static struct thread *find_owner(struct blame *blame, const struct thread *waiter)
{
    const struct lock_state *lock = &waiter->wait.lock;

    if (!waiter->look.blocked || waiter->scan != blame->scan->number || !lock->owner ||
        lock->source != waiter->wait.trusted)
        return NULL;

    struct thread *owner = scan_thread(blame->scan, lock->owner);
    struct inner_id wanted = {
        {lock->source == LOCK_OF_FILE ? KERNEL_NAMESPACE : waiter->pid_namespace, lock->owner}};

    /* Outside a container, the two ids are the same. */
    if (!owner || owner->pid_namespace != wanted.key.pid_namespace ||
        owner->inner_tid != lock->owner) {
        if (!blame->by_inner_id.count)
            index_threads(blame);

        const struct inner_id *found = table_find(&blame->by_inner_id, &wanted.key);
        owner = found ? found->thread : NULL;
    }
    /* A child's copy of a lock still names the thread that had it at the fork. */
    return owner && (owner->pid == waiter->pid || lock->source == LOCK_OF_FILE ||
                     waiter->wait.is_shared)
               ? owner
               : NULL;
}

/* What the owner is doing now. A running one's stack counts only if it had the lock then. */
static struct blocker describe_owner(const struct scan *scan, const struct thread *owner,
                                     const struct thread *waiter)
{
    struct blocker by = {.who = owner->labels, .tid = owner->tid, .cause = CAUSE_CPU};
    bool has_kept_it = waiter->is_unmoved && waiter->wait.by.tid == owner->tid;

    if (owner->scan == scan->number && owner->look.blocked) {
        by.stack = owner->activities.latest.stack == owner->wait.stack ? owner->wait.stack : 0;
        by.cause = (uint8_t)scan_cause_of(scan, owner->wait.labels);
    } else if (owner->held_word == (uint32_t)waiter->wait.lock.owner_word) {
        by.stack = scan_recent_stack(scan, owner->holding);
    }
    if (!by.stack && (owner->running.time_ns == scan->time_ns ||
                      (has_kept_it && owner->running.time_ns >= scan->previous_ns)))
        by.stack = owner->running.stack;
    return by;
}

/* Threads are read one after another, so a cycle may only be a lock that changed hands in between.
 * A thread that wakes now and then to try again counts if each has a lock of its own to wait for.
 */
static bool is_deadlock(const struct thread *const *cycle, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        const struct wait *wait = &cycle[i]->wait, *next = &cycle[(i + 1) % length]->wait;

        if (!cycle[i]->is_unmoved &&
            (!wait->is_lasting || wait->lock.owner_word == next->lock.owner_word))
            return false;
    }
    return true;
}

static struct blocker follow_owners(struct blame *blame, const struct thread *first)
{
    const struct thread *chain[MAX_CHAIN] = {first};
    size_t length = 1;

    for (struct thread *owner;
         length < MAX_CHAIN && (owner = find_owner(blame, chain[length - 1]));) {
        const struct lock_state *lock = &chain[length - 1]->wait.lock;

        if (lock->source == LOCK_OF_FILE && !owner->is_only_thread)
            return (struct blocker){
                .who = owner->labels, .cause = CAUSE_OTHER, .evidence = BY_OWNER};
        if (lock->source == LOCK_OF_RUNTIME && lock->token)
            owner->token = lock->token;
        for (size_t i = 0; i < length; i++) {
            if (chain[i] != owner)
                continue;

            struct blocker by = describe_owner(blame->scan, length > 1 ? chain[1] : first, first);
            by.evidence = is_deadlock(chain + i, length - i) ? BY_DEADLOCK : BY_NOBODY;
            return by;
        }
        chain[length++] = owner;
    }
    if (length == 1)
        return (struct blocker){0};

    const struct thread *head = chain[length - 1];
    struct blocker by = head->look.blocked && head->wait.by.evidence == BY_PEER
                            ? head->wait.by
                            : describe_owner(blame->scan, head, chain[length - 2]);
    by.evidence = BY_OWNER;
    return by;
}

static void blame_wait(struct blame *blame, struct thread *waiter, uint64_t weight_ns)
{
    struct wait *wait = &waiter->wait;
    /* Of several processes that have that end, nothing says which one uses it. */
    const struct thread *peer = wait->peer_count == 1 ? scan_thread(blame->scan, wait->peer) : NULL;
    struct blocker by = wait->by;

    if (wait->lock.source && wait->lock.source == wait->trusted && by.evidence != BY_WAKER) {
        by = follow_owners(blame, waiter);
    } else if (peer) {
        by = as_process(peer, head_of(peer, &peer->activities.latest, waiter));
        by.evidence = BY_PEER;
        by.peer = peer->labels;
    }
    wait->unblamed_ns += weight_ns;
    set_blocker(blame, waiter, by.evidence ? by : (struct blocker){0});
}

/* Others may have had the CPU unsampled, so nobody gets much more than was sampled of them. */
static void blame_queueing(struct blame *blame, const struct thread *waiter,
                           const struct charge *charge)
{
    const struct cpu_users *users =
        waiter->cpu < blame->cpus.count ? &blame->cpus.at[waiter->cpu] : &(struct cpu_users){0};
    struct blocker by = {0};
    uint64_t sum_ns = 0;

    for (const struct cpu_user *user = users->of; user < users->of + USERS_KEPT; user++) {
        if (!user->weight_ns || user->as.tid == waiter->tid)
            continue;
        sum_ns += user->weight_ns;
        if (random_next(&blame->random) % sum_ns < user->weight_ns)
            by = user->as;
    }
    if (sum_ns)
        add_blame(blame, charge->labels, by,
                  charge->drawn.group ? charge->amount.weight
                                      : MIN(charge->amount.weight, sum_ns + users->period_ns));
}

void blame_scan(struct blame *blame)
{
    struct scan *scan = blame->scan;
    uint64_t least_ns = (uint64_t)(scan->time_ns - scan->previous_ns) / LEAST_QUEUED_PARTS;

    array_each (charge, &scan->charges) {
        enum cause cause = scan_cause_of(scan, charge->labels);
        struct thread *waiter = cause_can_be_blamed(cause) ? scan_thread(scan, charge->tid) : NULL;

        if (!waiter)
            continue;
        if (charge->is_of_wait)
            blame_wait(blame, waiter, charge->amount.weight);
        else if (charge->by.evidence)
            add_blame(blame, charge->labels, charge->by, charge->amount.weight);
        else if (cause == CAUSE_RUNQUEUE && charge->amount.weight >= least_ns)
            blame_queueing(blame, waiter, charge);
    }
    blame->cpus.count = 0;
    table_clear(&blame->by_inner_id);
}

void blame_carry_over(struct blame *blame, struct merge *merge)
{
    map_each (entry, &blame->scan->by_tid) {
        struct thread *thread = entry->value;
        struct activity *latest = &thread->activities.latest;

        blocker_carry_over(&thread->wait.by, merge);
        activities_carry_over(&thread->activities, merge, blame->scan->time_ns);
        if (latest->since_ns)
            latest->stack = latest->cause == CAUSE_CPU ? thread->running.stack : thread->wait.stack;
        thread->holding.stack = 0;
    }
    array_each (charge, &blame->scan->charges)
        blocker_carry_over(&charge->by, merge);
    array_each (users, &blame->cpus) {
        for (size_t i = 0; i < USERS_KEPT; i++)
            blocker_carry_over(&users->of[i].as, merge);
    }
}
