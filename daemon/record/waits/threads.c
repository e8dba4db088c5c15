#include "record/waits/threads.h"

#include <xxhash.h>

#include "base/map.h"
#include "profile/cut.h"
#include "record/rounding.h"
#include "record/waits/cause.h"
#include "record/waits/time_split.h"
#include "symbol/demangle.h"

/* A thread that is seldom blocked is seldom seen so. What was seen last stands in for this long. */
#define WAIT_STANDS_NS (60 * NS_PER_S)

/* After a scan that hung, or a daemon that was stopped, nothing says when the time went to what. */
#define UNOBSERVED_AFTER_NS (60 * NS_PER_S)

#define CARRIED_BUDGET_BYTES (8 * MIB)

enum {
    SHALLOW_DEPTH = 64
};

struct wait {
    uint32_t labels, stack; /* no labels if none has been seen */
    int64_t seen_ns;
};

struct thread {
    uint64_t scan; /* the last that knew of it */
    uint32_t pid;
    uint32_t labels; /* who it is */

    struct look look; /* with no time, if only CPU samples know of it */
    int64_t born_ns;
    int64_t unsettled_ns;
    uint64_t switches;
    struct wait wait;

    uint32_t running_stack;
    uint64_t on_stack_ns; /* what has been charged to it since it was seen */
    uint64_t sampled_ns;  /* by CPU samples, since the last look */
};

struct charge {
    uint32_t labels, stack;
    struct amount amount;
};

struct threads {
    struct threads_options options;
    struct dictionary *dictionary;
    struct map by_tid;
    uint64_t scan;
    int64_t scan_ns, previous_scan_ns;
    ARRAY(struct charge) charges; /* of the scan under way */
};

struct threads *threads_create(const struct threads_options *options)
{
    struct threads *threads = memory_new(struct threads);

    *threads =
        (struct threads){.options = *options, .dictionary = &options->bucket_writer->dictionary};
    return threads;
}

void threads_destroy(struct threads *threads)
{
    map_each (entry, &threads->by_tid)
        memory_free(entry->value);
    map_deinit(&threads->by_tid);
    array_deinit(&threads->charges);
    memory_free(threads);
}

static int64_t round_time(int64_t time_ns)
{
    return (int64_t)rounding_to((uint64_t)time_ns, ROUNDING_COARSE_NS);
}

static struct thread *find_or_add_thread(struct threads *threads, uint32_t tid)
{
    struct thread *thread = map_get(&threads->by_tid, tid);

    if (!thread) {
        thread = memory_new(struct thread);
        map_put(&threads->by_tid, tid, thread);
    }
    thread->scan = threads->scan;
    return thread;
}

static void charge(struct threads *threads, uint32_t labels, uint32_t stack, struct amount amount)
{
    if (amount.weight)
        array_push(&threads->charges, (struct charge){labels, stack, amount});
}

static struct labels labels_for(struct threads *threads, uint32_t who, uint32_t tid,
                                enum cause cause, const char *state)
{
    struct labels labels = *dictionary_labels(threads->dictionary, who);

    labels.of[LABEL_TID] = tid;
    labels.of[LABEL_CAUSE] = cause;
    labels.of[LABEL_STATE] = dictionary_add_string(threads->dictionary, state);
    return labels;
}

static void charge_plain(struct threads *threads, const struct thread *thread, uint32_t tid,
                         enum cause cause, struct amount amount)
{
    bool runs = cause == CAUSE_CPU || cause == CAUSE_RUNQUEUE;
    struct labels labels = labels_for(threads, thread->labels, tid, cause, runs ? "R" : "");

    if (amount.weight)
        charge(threads, dictionary_add_labels(threads->dictionary, &labels),
               runs ? thread->running_stack : 0, amount);
}

static struct wait describe_wait(struct threads *threads, const struct thread_event *event,
                                 struct entry entry)
{
    struct dictionary *dictionary = threads->dictionary;
    struct labels labels =
        labels_for(threads, entry.labels, event->seen.tid,
                   cause_of_wait(event, dictionary, entry.stack), (char[]){event->state, '\0'});
    uint32_t wchan = entry.stack;

    for (unsigned i = 0; i < event->wchan_depth; i++)
        wchan = dictionary_stack(dictionary, wchan)->caller;
    if (dictionary_leaf_kind(dictionary, wchan) == CODE_KERNEL) {
        AUTO_BUFFER struct buffer name = {0};

        demangle(dictionary_string(dictionary, dictionary_leaf(dictionary, wchan)->name), &name);
        labels.of[LABEL_WCHAN] = dictionary_add_string(dictionary, buffer_string(&name));
    }
    /* mutex_lock is worth a frame. That a sleeping thread is in `schedule` is not. */
    if (strstr(dictionary_string(dictionary, dictionary_leaf(dictionary, entry.stack)->name),
               "schedule"))
        entry.stack = wchan;
    labels.of[LABEL_SYSCALL] = dictionary_add_string(dictionary, event->syscall ?: "");
    labels.of[LABEL_TARGET] = dictionary_add_string(dictionary, event->target ?: "");
    labels.of[LABEL_IOWAIT] = event->iowait;
    return (struct wait){dictionary_add_labels(dictionary, &labels), entry.stack, threads->scan_ns};
}

/* A wait that a second scan finds gets a number, by which reports tell how long it lasted. */
static void continue_wait(struct threads *threads, struct thread *thread)
{
    struct labels labels = *dictionary_labels(threads->dictionary, thread->wait.labels);

    if (!labels.of[LABEL_EPISODE] && labels.of[LABEL_CAUSE] != CAUSE_IDLE) {
        labels.of[LABEL_EPISODE] = (uint32_t)thread->switches ?: 1;
        thread->wait.labels = dictionary_add_labels(threads->dictionary, &labels);
    }
    charge(threads, thread->wait.labels, thread->wait.stack,
           (struct amount){1, (uint64_t)(threads->scan_ns - thread->look.time_ns)});
    thread->look.time_ns = thread->wait.seen_ns = threads->scan_ns;
}

/* Between two different waits, the change is as likely to have come early as late. */
static void charge_blocked(struct threads *threads, const struct thread *thread, uint32_t tid,
                           struct wait now, uint64_t blocked_ns)
{
    struct wait before = thread->wait;
    uint64_t half_ns = rounding_to(blocked_ns / 2, ROUNDING_COARSE_NS);
    uint64_t to_now_ns = !now.labels ? 0 : thread->look.blocked ? half_ns : blocked_ns;

    if (now.labels)
        charge(threads, now.labels, now.stack, (struct amount){1, to_now_ns});
    if (to_now_ns == blocked_ns)
        return;
    if (before.labels && !thread->look.blocked) {
        struct labels another = *dictionary_labels(threads->dictionary, before.labels);

        another.of[LABEL_EPISODE] = 0;
        before.labels = dictionary_add_labels(threads->dictionary, &another);
    }
    if (before.labels && threads->scan_ns - before.seen_ns < WAIT_STANDS_NS)
        charge(threads, before.labels, before.stack, (struct amount){0, blocked_ns - to_now_ns});
    else
        charge_plain(threads, thread, tid, CAUSE_OTHER, (struct amount){0, blocked_ns - to_now_ns});
}

/* A thread that seldom gets a CPU is seldom sampled, so one stack may stand for many scans. All
 * that is charged to it is as uncertain as one sample of that weight. */
static void charge_running(struct threads *threads, struct thread *thread, uint32_t tid,
                           struct time_split share, bool is_blocked)
{
    bool mostly_ran = share.running_ns >= share.runnable_ns;
    uint64_t both_ns = share.running_ns + share.runnable_ns;
    double unit_ns = thread->running_stack ? (double)(2 * thread->on_stack_ns + both_ns) : 0;

    charge_plain(threads, thread, tid, CAUSE_CPU,
                 (struct amount){!is_blocked && mostly_ran, share.running_ns,
                                 unit_ns * (double)share.running_ns});
    charge_plain(threads, thread, tid, CAUSE_RUNQUEUE,
                 (struct amount){!is_blocked && !mostly_ran, share.runnable_ns,
                                 unit_ns * (double)share.runnable_ns});
    thread->on_stack_ns += both_ns;
}

static void charge_interval(struct threads *threads, struct thread *thread, uint32_t tid,
                            struct look look, struct wait wait)
{
    enum {
        SUSPICIOUS_SHARE = 10
    };
    struct time_split share = time_split_between(thread->look, look, &thread->unsettled_ns);

    charge_running(threads, thread, tid, share, look.blocked);
    charge_blocked(threads, thread, tid, wait, share.blocked_ns);
    if ((int64_t)share.runnable_ns * SUSPICIOUS_SHARE > look.time_ns - thread->look.time_ns)
        throttling_suspect(threads->options.throttling, thread->pid, look.time_ns);
}

static void enter_thread(struct threads *threads, const struct event *event)
{
    const struct thread_event *seen = &event->thread;
    struct thread *thread = find_or_add_thread(threads, seen->seen.tid);
    struct look look = {.time_ns = threads->scan_ns,
                        .run_ns = rounding_to(seen->run_ns, ROUNDING_COARSE_NS),
                        .delay_ns = rounding_to(seen->delay_ns, ROUNDING_COARSE_NS),
                        .sleeps = seen->sleeps,
                        .blocked = seen->state != 'R',
                        .may_be_running = seen->may_be_running};
    struct entry entry = sample_resolver_label(threads->options.resolver, event, &seen->seen);

    usage_tracker_update(threads->options.usage_tracker, &seen->seen.usage, event->time_ns,
                         entry.labels, 0);
    if (seen->has_stack)
        sample_resolver_add_stack(threads->options.resolver, event, &seen->seen, &entry);

    struct wait wait = look.blocked ? describe_wait(threads, seen, entry) : (struct wait){0};
    /* Its id was another thread's. */
    if (thread->look.time_ns &&
        (seen->born_ns > thread->born_ns + NS_PER_S / 50 || look.run_ns < thread->look.run_ns))
        *thread = (struct thread){.scan = threads->scan};
    /* Of a thread that was there before, but unseen, nothing says when it did what it has counted.
     */
    if (!thread->look.time_ns && threads->previous_scan_ns &&
        seen->born_ns >= threads->previous_scan_ns - NS_PER_S / 100)
        thread->look = (struct look){.time_ns = round_time(seen->born_ns)};

    thread->pid = event->pid;
    thread->labels = entry.labels;
    if (!look.blocked && entry.stack) {
        thread->running_stack = entry.stack;
        thread->on_stack_ns = 0;
    }

    if (thread->look.blocked && look.blocked && seen->switches == thread->switches) {
        thread->wait = wait;
        continue_wait(threads, thread);
    } else {
        if (thread->look.time_ns)
            charge_interval(threads, thread, seen->seen.tid, look, wait);
        if (look.blocked)
            thread->wait = wait;
    }
    thread->look = look;
    thread->born_ns = seen->born_ns;
    thread->switches = seen->switches;
    thread->sampled_ns = 0;
}

static void enter_still(struct threads *threads, const struct still_event *still)
{
    for (size_t i = 0; i < still->count; i++) {
        struct thread *thread = map_get(&threads->by_tid, still->tids[i]);

        if (thread && thread->look.blocked) {
            thread->scan = threads->scan;
            continue_wait(threads, thread);
        }
    }
}

/* Of a thread's last moments, and of all of one that no scan met, only CPU samples can tell. */
static void forget_the_gone(struct threads *threads)
{
    AUTO_ARRAY id_list gone = {0};

    map_each (entry, &threads->by_tid) {
        if (((struct thread *)entry->value)->scan + 1 < threads->scan)
            array_push(&gone, (uint32_t)entry->key);
    }
    array_each (tid, &gone) {
        AUTO_FREE struct thread *thread = map_remove(&threads->by_tid, *tid);

        charge_plain(threads, thread, *tid, CAUSE_CPU, (struct amount){1, thread->sampled_ns});
    }
}

static void begin_scan(struct threads *threads, int64_t time_ns)
{
    bool unobserved = threads->scan_ns && time_ns - threads->scan_ns > UNOBSERVED_AFTER_NS;

    threads->scan++;
    threads->previous_scan_ns = unobserved ? time_ns : threads->scan_ns;
    threads->scan_ns = time_ns;
    if (!unobserved)
        return;
    map_each (entry, &threads->by_tid) {
        struct thread *thread = entry->value;

        thread->look.time_ns = thread->look.time_ns ? time_ns : 0;
        thread->sampled_ns = 0;
    }
}

/* A scan goes on record at once, with the time that it stands for. Otherwise a question, a stop or
 * the end of a bucket could come between, and find that time with only some of its threads. */
static void charge_scan(struct threads *threads)
{
    struct bucket_writer *bucket_writer = threads->options.bucket_writer;
    struct dictionary *dictionary = threads->dictionary;

    array_each (due, &threads->charges) {
        const uint32_t *label = dictionary_labels(dictionary, due->labels)->of;

        live_counters_add_wait(threads->options.live_counters,
                               dictionary_string(dictionary, label[LABEL_COMM]), label[LABEL_CAUSE],
                               due->amount.weight, threads->scan_ns);
        profile_add(&bucket_writer->bucket.profiles[PROFILE_WALL], due->labels,
                    due->stack ?: cut_add_root(dictionary, CUT_NOT_SAMPLED), due->amount);
        if (label[LABEL_CAUSE] == CAUSE_RUNQUEUE)
            bucket_writer_count(bucket_writer, COUNTER_RUNQUEUE_NS, due->amount.weight);
    }
    threads->charges.count = 0;
    if (threads->previous_scan_ns)
        bucket_writer_count(bucket_writer, COUNTER_SCANNED_NS,
                            (uint64_t)(threads->scan_ns - threads->previous_scan_ns));
}

void threads_enter(struct threads *threads, const struct event *event)
{
    if (event->type == EVENT_SCAN) {
        begin_scan(threads, round_time(event->time_ns));
    } else if (event->type == EVENT_THREAD) {
        enter_thread(threads, event);
    } else if (event->type == EVENT_STILL) {
        enter_still(threads, &event->still);
    } else {
        forget_the_gone(threads);
        charge_scan(threads);
    }
}

void threads_note_sample(struct threads *threads, const struct event *sample, uint64_t weight_ns,
                         struct entry entry)
{
    if (!sample->sample.tid || sample->time_ns - threads->scan_ns > UNOBSERVED_AFTER_NS)
        return;

    struct thread *thread = find_or_add_thread(threads, sample->sample.tid);
    uint64_t draw = XXH3_64bits(&sample->time_ns, sizeof sample->time_ns);

    /* Each sample since the last look has its weight's chance of being the one that is kept. */
    thread->sampled_ns += weight_ns;
    if (thread->sampled_ns && draw % thread->sampled_ns < weight_ns) {
        thread->labels = entry.labels;
        thread->running_stack = entry.stack;
        thread->on_stack_ns = 0;
    }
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
    map_each (entry, &threads->by_tid) {
        struct thread *thread = entry->value;

        thread->labels = merge_labels(merge, thread->labels);
        thread->running_stack = carry_stack(merge, thread->running_stack);
        thread->wait.labels = merge_labels(merge, thread->wait.labels);
        thread->wait.stack = carry_stack(merge, thread->wait.stack);
    }
    array_each (due, &threads->charges) {
        due->labels = merge_labels(merge, due->labels);
        due->stack = carry_stack(merge, due->stack);
    }
}
