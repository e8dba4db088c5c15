#include "record/waits/charges.h"

#include <math.h>
#include <sys/param.h>

#include "profile/cut.h"
#include "record/rounding.h"

/* Against that of a thread which stands for one other. It counts only if there is no other claim.
 */
#define SPARE_CLAIM 1e-6

static double claim_of(const struct charge *charge, struct skipped_event skipped)
{
    return charge->drawn.group == skipped.group ? fmax(charge->drawn.stride - 1.0, SPARE_CLAIM) : 0;
}

bool charges_weigh_drawn(struct scan *scan, struct skipped_event skipped)
{
    double skipped_ns = skipped.threads * (double)(scan->time_ns - scan->previous_ns);
    double claimed_ns = 0;

    array_each (charge, &scan->charges)
        claimed_ns += claim_of(charge, skipped) * (double)charge->amount.weight;
    if (claimed_ns == 0)
        return false;

    array_each (charge, &scan->charges) {
        if (charge->drawn.group != skipped.group)
            continue;

        double factor = 1 + claim_of(charge, skipped) * skipped_ns / claimed_ns;
        struct labels labels = *dictionary_labels(scan->dictionary, charge->labels);
        double weight = factor * (double)charge->amount.weight;
        labels.of[LABEL_EPISODE] = 0; /* it no longer is one wait's length */
        charge->labels = dictionary_add_labels(scan->dictionary, &labels);
        charge->amount.weight = rounding_to((uint64_t)weight, ROUNDING_COARSE_NS);
        charge->amount.variance = fmax(factor * factor * charge->amount.variance, weight * weight);
    }
    return true;
}

/* A quota holds back all of its threads that are queued on one CPU at the same time. */
struct held_cpu {
    struct {
        const struct quota *quota;
        uint64_t cpu;
    } key;
    uint64_t longest_ns;
};

static const struct quota *quota_of(const struct scan *scan, const struct charge *charge)
{
    const struct thread *thread = scan_cause_of(scan, charge->labels) == CAUSE_RUNQUEUE
                                      ? scan_thread(scan, charge->tid)
                                      : NULL;

    return thread ? throttling_find(scan->options.throttling, thread->pid) : NULL;
}

/* The kernel sums a quota's time over CPUs, and this does the same for its threads' time. */
static double sum_queued(const struct table *queues, const struct quota *quota)
{
    double sum_ns = 0;

    table_each (const struct held_cpu, queue, queues)
        sum_ns += queue->key.quota == quota ? (double)queue->longest_ns : 0;
    return sum_ns;
}

void charges_split_throttled(struct scan *scan)
{
    AUTO_TABLE struct table queues = TABLE_BY_KEY(struct held_cpu);
    size_t count = scan->charges.count;

    array_each (charge, &scan->charges) {
        struct held_cpu wanted = {{quota_of(scan, charge)}};

        if (!wanted.key.quota)
            continue;
        wanted.key.cpu = scan_thread(scan, charge->tid)->cpu;

        struct held_cpu *queue = table_ensure(&queues, &wanted.key);
        queue->longest_ns =
            MAX(queue->longest_ns,
                MIN(charge->amount.weight, (uint64_t)(scan->time_ns - scan->previous_ns)));
    }
    for (size_t i = 0; queues.count && i < count; i++) {
        struct charge held = scan->charges.at[i], *rest = &scan->charges.at[i];
        const struct quota *quota = quota_of(scan, &held);

        if (!quota)
            continue;

        double share = fmin(quota->rate * (double)(scan->time_ns - scan->previous_ns) /
                                sum_queued(&queues, quota),
                            1);
        struct labels labels = *dictionary_labels(scan->dictionary, held.labels);
        labels.of[LABEL_CAUSE] = CAUSE_THROTTLED;
        labels.of[LABEL_TARGET] = dictionary_add_string(scan->dictionary, quota->name);
        held.labels = dictionary_add_labels(scan->dictionary, &labels);
        held.amount = (struct amount){
            share >= 0.5 ? held.amount.samples : 0,
            MIN(rounding_to((uint64_t)(share * (double)held.amount.weight), ROUNDING_COARSE_NS),
                held.amount.weight),
            share * held.amount.variance};
        rest->amount = (struct amount){rest->amount.samples - held.amount.samples,
                                       rest->amount.weight - held.amount.weight,
                                       rest->amount.variance - held.amount.variance};
        array_push(&scan->charges, held);
    }
}

static void record(struct scan *scan, const struct charge *due)
{
    struct bucket_writer *bucket_writer = scan->options.bucket_writer;
    struct dictionary *dictionary = scan->dictionary;
    enum cause cause = scan_cause_of(scan, due->labels);

    if (!due->amount.weight)
        return;
    live_counters_add_wait(scan->options.live_counters, live_counters_who(dictionary, due->labels),
                           cause, due->amount.weight, scan->time_ns);
    if (cause == CAUSE_RUNQUEUE || cause == CAUSE_THROTTLED)
        bucket_writer_count(bucket_writer, COUNTER_RUNQUEUE_NS, due->amount.weight);
    profile_add(&bucket_writer->bucket.profiles[PROFILE_WALL], due->labels,
                due->stack ?: cut_add_root(dictionary, CUT_NOT_SAMPLED), due->amount);
}

void charges_record(struct scan *scan)
{
    array_each (due, &scan->charges)
        record(scan, due);
    scan->charges.count = 0;
    scan->recorded_number = scan->number;
    scan->recorded_ns = scan->time_ns;
    if (scan->previous_ns)
        bucket_writer_count(scan->options.bucket_writer, COUNTER_SCANNED_NS,
                            (uint64_t)(scan->time_ns - scan->previous_ns));
}

void charges_settle_idle(struct scan *scan, struct thread *thread)
{
    uint64_t last = MIN(thread->scan, scan->recorded_number);
    int64_t until_ns = MIN(thread->wait.seen_ns, scan->recorded_ns);

    if (!thread->settled_scan || last <= thread->settled_scan || until_ns < thread->look.time_ns)
        return;
    record(scan, &(struct charge){
                     thread->wait.labels,
                     thread->wait.stack,
                     {last - thread->settled_scan, (uint64_t)(until_ns - thread->look.time_ns)}});
    thread->settled_scan = last;
    thread->look.time_ns = until_ns;
}
