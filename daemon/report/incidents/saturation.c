/* A light service waits too little in the run queue for a rise to show by itself. When the whole
 * queue has jumped, that is proof enough, and such services count together. */
#include <math.h>
#include <sys/param.h>

#include "report/incidents/judge.h"

/* Of the queue: to the running threads, and to itself in the time before. */
#define LEAST_LOAD 2
#define LEAST_JUMP 4

/* What a light service has in the queue. */
#define LEAST_THREADS 0.04
#define MOST_THREADS 1

struct tried_steps {
    struct steps key;
};

/* The mean number of threads that have that cause, by service. */
static struct tally threads_by_service(const struct evidence *evidence, struct steps steps,
                                       enum cause cause)
{
    const struct dictionary *dictionary = &evidence->answers[PROFILE_WALL]->dictionary;
    struct tally services = TALLY_INIT;
    double time_ns = 0;

    for (size_t i = steps.first; i < steps.end; i++) {
        const struct slice *slice = evidence_step(evidence, i)->slices[PROFILE_WALL];

        if (!slice)
            continue;
        time_ns += (double)slice->recorded_ns;
        profile_each (row, &slice->profile) {
            if (dictionary_labels(dictionary, row->key.labels)->of[LABEL_CAUSE] == cause)
                tally_add(&services, evidence_service_of(evidence, PROFILE_WALL, row->key.labels),
                          (struct level_change){(double)row->amount.weight});
        }
    }
    table_each (struct tally_entry, service, &services.entries)
        service->level.rate *= evidence->answers[PROFILE_WALL]->weight_unit / fmax(time_ns, 1);
    return services;
}

static double all_threads(const struct evidence *evidence, struct steps steps, enum cause cause)
{
    AUTO_TALLY struct tally services = threads_by_service(evidence, steps, cause);
    double threads = 0;

    table_each (const struct tally_entry, service, &services.entries)
        threads += service->level.rate;
    return threads;
}

static bool is_newly_saturated(const struct evidence *evidence, struct steps steps)
{
    struct steps before = {steps.first - MIN(steps.first, steps.end - steps.first), steps.first};
    double queued = all_threads(evidence, steps, CAUSE_RUNQUEUE);

    return before.end && queued > LEAST_LOAD * all_threads(evidence, steps, CAUSE_CPU) &&
           queued > LEAST_JUMP * all_threads(evidence, before, CAUSE_RUNQUEUE);
}

static void add_light_services(const struct evidence *evidence, struct finding rise,
                               finding_list *candidates)
{
    AUTO_TALLY struct tally services =
        threads_by_service(evidence, rise.subject.steps, CAUSE_RUNQUEUE);
    size_t first = candidates->count;
    double threads = 0;

    table_each (const struct tally_entry, service, &services.entries) {
        rise.subject.service = service->key;
        if (!service->key || !evidence_process(evidence, service->key)->has_user_code ||
            service->level.rate < LEAST_THREADS || service->level.rate > MOST_THREADS)
            continue;

        CLEANUP(contrast_deinit) struct contrast contrast = contrast_of(evidence, rise.subject);
        if (contrast.has_usual && contrast.level.rate >= JUDGE_LEAST_RATIO * contrast.level.usual) {
            threads += excess_of(contrast.level);
            array_push(candidates, rise);
        }
    }
    for (size_t i = first; i < candidates->count; i++)
        candidates->at[i].shared_size = threads;
}

void candidates_from_saturation(const struct evidence *evidence, finding_list *candidates)
{
    AUTO_TABLE struct table tried = TABLE_BY_KEY(struct tried_steps);

    for (size_t i = 0, count = candidates->count; i < count; i++) {
        struct finding rise = candidates->at[i];

        if (rise.verdict != VERDICT_NEIGHBOUR || rise.is_standing ||
            table_find(&tried, &rise.subject.steps))
            continue;
        table_ensure(&tried, &rise.subject.steps);
        if (is_newly_saturated(evidence, rise.subject.steps))
            add_light_services(evidence, rise, candidates);
    }
}
