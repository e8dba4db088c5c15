#include "record/waits/threads.h"

#include <sys/param.h>
#include <xxhash.h>

#include "profile/cut.h"
#include "record/rounding.h"
#include "record/waits/blame.h"
#include "record/waits/charges.h"
#include "record/waits/parked.h"
#include "record/waits/wait.h"

/* A thread that is seldom blocked is seldom seen so. The cause that was seen last stands in for
 * this long. A thread that is seldom drawn is remembered for as long. */
#define WAIT_STANDS_NS (60 * NS_PER_S)

/* After a scan that hung, or a daemon that was stopped, nothing says when the time went to what. */
#define UNOBSERVED_AFTER_NS (3 * NS_PER_S)

#define CARRIED_BUDGET_BYTES (8 * MIB)

enum {
    SHALLOW_DEPTH = 64,
    UNOBSERVED_AFTER_INTERVALS = 3,
};

/* A process whose threads were drawn, and so have been charged up to then without being seen. */
struct drawn_process {
    uint32_t key;
    int64_t until_ns;
};

struct threads {
    struct scan scan;
    struct rule_cache rules;
    struct blame blame;
    struct parked parked;
    struct table drawn_processes;
};

struct threads *threads_create(const struct threads_options *options)
{
    struct threads *threads = memory_new(struct threads);
    struct dictionary *dictionary = &options->bucket_writer->dictionary;

    *threads = (struct threads){.scan = {*options, dictionary},
                                .parked = {&threads->scan, &threads->rules},
                                .drawn_processes = TABLE_BY_KEY(struct drawn_process)};
    rule_cache_init(&threads->rules, dictionary);
    blame_init(&threads->blame, &threads->scan);
    return threads;
}

void threads_destroy(struct threads *threads)
{
    map_each (entry, &threads->scan.by_tid)
        memory_free(entry->value);
    map_deinit(&threads->scan.by_tid);
    array_deinit(&threads->scan.charges);
    rule_cache_forget(&threads->rules);
    blame_deinit(&threads->blame);
    parked_deinit(&threads->parked);
    table_clear(&threads->drawn_processes);
    memory_free(threads);
}

static int64_t round_time(int64_t time_ns)
{
    return (int64_t)rounding_to((uint64_t)time_ns, ROUNDING_COARSE_NS);
}

static struct thread *find_or_add_thread(struct scan *scan, uint32_t tid)
{
    struct thread *thread = scan_thread(scan, tid);

    if (!thread) {
        thread = memory_new(struct thread);
        *thread = (struct thread){.scan = scan->number, .tid = tid};
        map_put(&scan->by_tid, tid, thread);
    }
    return thread;
}

/* /proc has no count of execs, and so gives a process another task than its samples do. */
static bool is_same_program(const struct dictionary *dictionary, const uint32_t *a,
                            const uint32_t *b)
{
    bool are_exact = dictionary_task(dictionary, a[LABEL_TASK])->key.exec_count &&
                     dictionary_task(dictionary, b[LABEL_TASK])->key.exec_count;

    return are_exact ? a[LABEL_TASK] == b[LABEL_TASK] : a[LABEL_COMM] == b[LABEL_COMM];
}

/* Stacks from before an exec or a change of user must not go under the new labels. */
static void set_labels(const struct scan *scan, struct thread *thread, uint32_t labels)
{
    const uint32_t *old = dictionary_labels(scan->dictionary, thread->labels)->of,
                   *now = dictionary_labels(scan->dictionary, labels)->of;

    if (!is_same_program(scan->dictionary, old, now) || old[LABEL_UID] != now[LABEL_UID] ||
        old[LABEL_PRIVILEGED] != now[LABEL_PRIVILEGED]) {
        thread->running = thread->holding = (struct sampled_stack){0};
        thread->activities = (struct activities){0};
    }
    thread->labels = labels;
}

static void charge(struct scan *scan, struct charge charge)
{
    if (charge.amount.weight)
        array_push(&scan->charges, charge);
}

static void charge_plain(struct scan *scan, const struct thread *thread, enum cause cause,
                         uint32_t stack, struct amount amount)
{
    struct labels labels = wait_labels(scan, thread, cause, cause == CAUSE_OTHER ? "" : "R");

    if (amount.weight)
        charge(scan, (struct charge){dictionary_add_labels(scan->dictionary, &labels), stack,
                                     amount, thread->tid});
}

/* A wait that a second scan finds gets a number, by which reports tell how long it lasted. */
static void continue_wait(struct scan *scan, struct thread *thread)
{
    struct labels labels = *dictionary_labels(scan->dictionary, thread->wait.labels);

    if (!labels.of[LABEL_EPISODE] && labels.of[LABEL_CAUSE] != CAUSE_IDLE) {
        labels.of[LABEL_EPISODE] = (uint32_t)thread->switches ?: 1;
        thread->wait.labels = dictionary_add_labels(scan->dictionary, &labels);
    }
    charge(scan, (struct charge){thread->wait.labels,
                                 thread->wait.stack,
                                 {1, (uint64_t)(scan->time_ns - thread->look.time_ns)},
                                 thread->tid,
                                 .is_of_wait = true});
    thread->look.time_ns = thread->wait.seen_ns = scan->time_ns;
    thread->is_unmoved = true;
}

static uint32_t target_of(const struct scan *scan, const struct wait *wait)
{
    return dictionary_labels(scan->dictionary, wait->labels)->of[LABEL_TARGET];
}

/* Between two different waits, the change is as likely to have come early as late. A wait that is
 * taken up again after a timeout keeps its time for whoever ends it. */
static void charge_blocked(struct scan *scan, const struct thread *thread, struct wait *now,
                           uint64_t blocked_ns)
{
    struct wait before = thread->wait;
    uint64_t half_ns = rounding_to(blocked_ns / 2, ROUNDING_COARSE_NS);
    uint64_t to_now_ns = !now->labels ? 0 : thread->look.blocked ? half_ns : blocked_ns;
    struct amount rest = {0, blocked_ns - to_now_ns};
    bool is_alike = thread->look.blocked && now->labels && now->stack == before.stack &&
                    target_of(scan, now) == target_of(scan, &before);
    bool is_resumed = is_alike && !before.by.evidence;

    now->is_lasting = is_alike && now->lock.owner == before.lock.owner;
    if (is_resumed) {
        now->since_ns = before.since_ns;
        now->unblamed_ns = before.unblamed_ns;
    }
    if (now->labels)
        charge(scan, (struct charge){
                         now->labels, now->stack, {1, to_now_ns}, thread->tid, .is_of_wait = true});
    if (!rest.weight)
        return;
    if (!before.labels || scan->time_ns - before.seen_ns >= WAIT_STANDS_NS) {
        charge_plain(scan, thread, CAUSE_OTHER, 0, rest);
        return;
    }
    if (!thread->look.blocked) {
        struct labels another = *dictionary_labels(scan->dictionary, before.labels);

        another.of[LABEL_EPISODE] = 0;
        before.labels = dictionary_add_labels(scan->dictionary, &another);
    }
    if (!scan_is_near(scan, before.seen_ns))
        before = (struct wait){before.labels};
    charge(scan, (struct charge){before.labels, before.stack, rest, thread->tid,
                                 .is_of_wait = is_resumed, .by = before.by});
}

/* A thread that seldom gets a CPU is seldom sampled, so one stack may stand for many scans. All
 * that is charged to it is as uncertain as one sample of that weight. */
static void charge_running(struct scan *scan, struct thread *thread, struct time_split share,
                           bool is_blocked)
{
    bool mostly_ran = share.running_ns >= share.runnable_ns;
    uint64_t both_ns = share.running_ns + share.runnable_ns;
    uint32_t stack = scan_recent_stack(scan, thread->running);
    double unit_ns = stack ? (double)(2 * thread->on_stack_ns + both_ns) : 0;

    charge_plain(scan, thread, CAUSE_CPU, stack,
                 (struct amount){!is_blocked && mostly_ran, share.running_ns,
                                 unit_ns * (double)share.running_ns});
    charge_plain(scan, thread, CAUSE_RUNQUEUE, stack,
                 (struct amount){!is_blocked && !mostly_ran, share.runnable_ns,
                                 unit_ns * (double)share.runnable_ns});
    thread->on_stack_ns += both_ns;
}

/* Its counters tell how its time since the last look was divided, but only so much of it is due. */
static void charge_interval(struct scan *scan, struct thread *thread, struct look look,
                            struct wait *wait, int64_t due_ns)
{
    enum {
        SUSPICIOUS_SHARE = 10
    };
    struct time_split share = time_split_between(thread->look, look, &thread->unsettled_ns);

    if (due_ns < look.time_ns - thread->look.time_ns) {
        share = time_split_scale(share, (uint64_t)due_ns);
        thread->look.blocked = false;
    }
    charge_running(scan, thread, share, look.blocked);
    charge_blocked(scan, thread, wait, share.blocked_ns);
    if ((int64_t)share.runnable_ns * SUSPICIOUS_SHARE > due_ns)
        throttling_suspect(scan->options.throttling, thread->pid, look.time_ns);
}

static int64_t drawn_until_ns(struct threads *threads, uint32_t pid)
{
    const struct drawn_process *process = table_find(&threads->drawn_processes, &pid);

    return process ? process->until_ns : 0;
}

/* Returns from when on its time is due, or 0. */
static int64_t recognise(struct threads *threads, struct thread *thread, const struct event *event)
{
    const struct thread_event *seen = &event->thread;
    const struct scan *scan = &threads->scan;
    int64_t drawn_ns = seen->drawn.group ? scan->previous_ns : drawn_until_ns(threads, event->pid);

    /* Its id was another thread's. */
    if (thread->look.time_ns &&
        (seen->born_ns > thread->born_ns + NS_PER_S / 50 ||
         rounding_to(seen->run_ns, ROUNDING_COARSE_NS) < thread->look.run_ns))
        *thread = (struct thread){.tid = thread->tid};
    /* Of a thread that was there before, but unseen, nothing says when it did what it has counted.
     */
    if (!thread->look.time_ns && scan->previous_ns &&
        (drawn_ns || seen->born_ns >= scan->previous_ns - NS_PER_S / 100))
        thread->look = (struct look){.time_ns = round_time(seen->born_ns)};

    thread->scan = scan->number;
    thread->pid = event->pid;
    thread->pid_namespace = seen->pid_namespace;
    thread->inner_tid = seen->inner_tid;
    thread->kernel_tid = seen->kernel_tid;
    thread->cpu = seen->seen.cpu;
    thread->is_only_thread = seen->is_only_thread;
    thread->is_unmoved = false;
    thread->born_ns = seen->born_ns;
    return thread->look.time_ns ? MAX(thread->look.time_ns, drawn_ns) : 0;
}

static void enter_thread(struct threads *threads, const struct event *event)
{
    struct scan *scan = &threads->scan;
    const struct thread_event *seen = &event->thread;
    struct thread *thread = find_or_add_thread(scan, seen->seen.tid);
    struct look look = {.time_ns = scan->time_ns,
                        .run_ns = rounding_to(seen->run_ns, ROUNDING_COARSE_NS),
                        .delay_ns = rounding_to(seen->delay_ns, ROUNDING_COARSE_NS),
                        .sleeps = seen->sleeps,
                        .blocked = seen->state != 'R',
                        .may_be_running = seen->may_be_running};

    charges_settle_idle(scan, thread);
    thread->settled_scan = 0;

    struct entry entry = sample_resolver_label(scan->options.resolver, event, &seen->seen);
    int64_t since_ns = recognise(threads, thread, event);
    size_t first_charge = scan->charges.count;

    uint64_t faults = usage_tracker_update(scan->options.usage_tracker, &seen->seen.usage,
                                           event->time_ns, entry.labels, 0);
    if (seen->has_stack)
        sample_resolver_add_stack(scan->options.resolver, event, &seen->seen, &entry);
    if (!seen->is_kernel_thread)
        tracker_note_thread(scan->options.tracker, event, &seen->seen, entry.labels, faults);
    parked_note_thread(&threads->parked, event, entry);
    set_labels(scan, thread, entry.labels);
    if (!look.blocked && entry.stack) {
        thread->running = (struct sampled_stack){scan->time_ns, entry.stack};
        thread->on_stack_ns = 0;
    }

    struct wait wait = look.blocked
                           ? wait_describe(scan, &threads->rules, thread, seen, entry.stack)
                           : (struct wait){0};
    if (thread->look.blocked && look.blocked && seen->switches == thread->switches &&
        since_ns == thread->look.time_ns && !seen->drawn.group) {
        wait.since_ns = thread->wait.since_ns;
        wait.unblamed_ns = thread->wait.unblamed_ns;
        thread->wait = wait;
        continue_wait(scan, thread);
    } else {
        if (since_ns)
            charge_interval(scan, thread, look, &wait, MAX(scan->time_ns - since_ns, 0));
        if (look.blocked)
            thread->wait = wait;
    }
    for (size_t i = first_charge; i < scan->charges.count; i++)
        scan->charges.at[i].drawn = seen->drawn;
    thread->look = look;
    thread->switches = seen->switches;
    thread->sampled_ns = 0;
    blame_note_look(&threads->blame, thread);
}

static void enter_still(struct scan *scan, const struct still_event *still)
{
    for (size_t i = 0; i < still->count; i++) {
        struct thread *thread = scan_thread(scan, still->tids[i]);

        if (!thread || !thread->look.blocked)
            continue;
        if (!thread->settled_scan) {
            continue_wait(scan, thread);
            if (scan_cause_of(scan, thread->wait.labels) == CAUSE_IDLE)
                thread->settled_scan = scan->number;
        }
        thread->scan = scan->number;
        thread->wait.seen_ns = scan->time_ns;
    }
}

/* Of a thread's last moments, and of all of one that no scan met, only CPU samples can tell. */
static void forget_the_gone(struct threads *threads)
{
    struct scan *scan = &threads->scan;
    AUTO_ARRAY id_list gone = {0};
    bool any_is_drawn = false;

    map_each (entry, &scan->by_tid) {
        struct thread *thread = entry->value;

        if (MAX(thread->scan, thread->sampled_scan) + 1 >= scan->number)
            continue;
        charges_settle_idle(scan, thread);
        if (drawn_until_ns(threads, thread->pid) < scan->previous_ns - NS_PER_S ||
            thread->look.time_ns < scan->time_ns - WAIT_STANDS_NS)
            array_push(&gone, thread->tid);
    }
    array_each (tid, &gone) {
        AUTO_FREE struct thread *thread = map_remove(&scan->by_tid, *tid);

        if (drawn_until_ns(threads, thread->pid) < thread->running.time_ns)
            charge_plain(scan, thread, CAUSE_CPU, thread->running.stack,
                         (struct amount){1, thread->sampled_ns});
    }
    table_each (const struct drawn_process, process, &threads->drawn_processes)
        any_is_drawn |= process->until_ns > scan->time_ns - WAIT_STANDS_NS;
    if (!any_is_drawn)
        table_clear(&threads->drawn_processes);
}

static void begin_scan(struct scan *scan, const struct event *event)
{
    int64_t time_ns = round_time(event->time_ns);
    bool unobserved = scan->time_ns &&
                      time_ns - scan->time_ns >
                          MAX(UNOBSERVED_AFTER_NS, UNOBSERVED_AFTER_INTERVALS * event->interval_ns);

    scan->number++;
    scan->previous_ns = unobserved ? time_ns : scan->time_ns;
    scan->time_ns = time_ns;
    if (!unobserved)
        return;
    map_each (entry, &scan->by_tid) {
        struct thread *thread = entry->value;

        charges_settle_idle(scan, thread);
        thread->look.time_ns = thread->look.time_ns ? time_ns : 0;
        thread->sampled_ns = 0;
    }
}

static void end_scan(struct threads *threads)
{
    forget_the_gone(threads);
    charges_split_throttled(&threads->scan);
    blame_scan(&threads->blame);
    parked_scan(&threads->parked);
    charges_record(&threads->scan);
}

void threads_enter(struct threads *threads, const struct event *event)
{
    struct scan *scan = &threads->scan;

    if (event->type == EVENT_SCAN) {
        begin_scan(scan, event);
    } else if (event->type == EVENT_THREAD) {
        enter_thread(threads, event);
    } else if (event->type == EVENT_STILL) {
        enter_still(scan, &event->still);
    } else if (event->type == EVENT_SKIPPED) {
        if (charges_weigh_drawn(scan, event->skipped))
            ((struct drawn_process *)table_ensure(&threads->drawn_processes, &event->pid))
                ->until_ns = scan->time_ns;
    } else if (event->type == EVENT_LOCK) {
        if (scan_thread(scan, event->lock.tid))
            scan_thread(scan, event->lock.tid)->wait.lock = event->lock.state;
    } else if (event->type == EVENT_SCAN_END) {
        end_scan(threads);
    } else {
        blame_note_blocker(&threads->blame, event);
    }
}

void threads_settle(struct threads *threads)
{
    map_each (entry, &threads->scan.by_tid)
        charges_settle_idle(&threads->scan, entry->value);
}

void threads_note_sample(struct threads *threads, const struct event *sample, uint64_t weight_ns,
                         struct entry entry)
{
    struct scan *scan = &threads->scan;

    if (!sample->sample.tid || sample->time_ns - scan->time_ns > WAIT_STANDS_NS)
        return;

    struct thread *thread = find_or_add_thread(scan, sample->sample.tid);
    uint64_t draw = XXH3_64bits(&sample->time_ns, sizeof sample->time_ns);

    /* Each sample since the last look has its weight's chance of being the one that is kept. */
    set_labels(scan, thread, entry.labels);
    thread->sampled_scan = scan->number;
    thread->pid = sample->pid;
    thread->sampled_ns += weight_ns;
    if (thread->sampled_ns &&
        (draw % thread->sampled_ns < weight_ns || !scan_is_near(scan, thread->running.time_ns))) {
        thread->running = (struct sampled_stack){sample->time_ns, entry.stack};
        thread->on_stack_ns = 0;
    }
    blame_note_sample(&threads->blame, thread, sample, weight_ns, entry);
}

/* Each waiting thread's stack goes into every new dictionary. Past a budget, deep ones are cut. */
static uint32_t carry_stack(struct merge *merge, uint32_t stack)
{
    uint32_t root = stack;

    if (table_size_bytes(&merge->into->stacks) <= CARRIED_BUDGET_BYTES)
        return merge_stack(merge, stack);
    for (int depth = 0; root && depth < SHALLOW_DEPTH; depth++)
        root = dictionary_stack(merge->from, root)->caller;
    return root ? merge_stack_top(merge, stack, cut_add_root(merge->into, CUT_TOO_DEEP))
                : merge_stack(merge, stack);
}

void threads_carry_over(struct threads *threads, struct merge *merge)
{
    struct scan *scan = &threads->scan;

    map_each (entry, &scan->by_tid) {
        struct thread *thread = entry->value;

        thread->labels = merge_labels(merge, thread->labels);
        thread->running.stack = carry_stack(merge, scan_recent_stack(scan, thread->running));
        thread->wait.labels = merge_labels(merge, thread->wait.labels);
        thread->wait.stack = carry_stack(merge, thread->wait.stack);
    }
    array_each (due, &scan->charges) {
        due->labels = merge_labels(merge, due->labels);
        due->stack = carry_stack(merge, due->stack);
    }
    rule_cache_forget(&threads->rules);
    blame_carry_over(&threads->blame, merge);
    parked_carry_over(&threads->parked, merge);
}
