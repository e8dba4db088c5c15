/* Decides which rises did harm, and finds the process, the function and the blocker of each. */
#include <math.h>

#include "report/incidents/judge.h"

#include "report/incidents/zoom.h"

enum {
    MAX_ZOOMS = 24,
    MINOR_PARTS = 5, /* a victim's wait counts from this part of what would be an incident */
};

/* The least that is an incident: so many more cores or threads, and so many of their seconds. */
static const struct threshold {
    double size, seconds;
} thresholds[VERDICT_KINDS] = {
    [VERDICT_CPU] = {0.08, 2},      [VERDICT_GC] = {0.15, 2},       [VERDICT_LOCK] = {0.4, 3},
    [VERDICT_THROTTLED] = {0.1, 2}, [VERDICT_NEIGHBOUR] = {0.2, 3}, [VERDICT_NETWORK] = {0.4, 4},
    [VERDICT_DISK] = {0.15, 2},     [VERDICT_MEMORY] = {0.15, 2},   [VERDICT_STALL] = {0.5, 4},
};

static void name_process(const struct evidence *evidence, const struct contrast *contrast,
                         struct finding *finding)
{
    AUTO_TALLY struct tally processes = TALLY_INIT;

    array_each (row, &contrast->rows)
        tally_add(&processes, evidence->process_of[finding->subject.kind][row->key.labels],
                  row->level);

    struct tally_entry leader = tally_leader(&processes);
    finding->process = leader.key ?: finding->subject.service;
    table_each (const struct tally_entry, entry, &processes.entries)
        finding->processes += excess_of(entry->level) > excess_of(leader.level) / 10;
}

static bool is_known(const finding_list *findings, const struct finding *candidate)
{
    struct subject a = candidate->subject;

    array_each (finding, findings) {
        struct subject b = finding->subject;

        if (a.kind == b.kind && a.service == b.service && a.causes == b.causes &&
            a.site == b.site && !finding->is_minor && candidate->verdict != VERDICT_DEADLOCK &&
            candidate->verdict != VERDICT_MEMORY &&
            (candidate->is_standing ||
             (a.steps.first < b.steps.end && b.steps.first < a.steps.end &&
              b.steps.end - b.steps.first < 3 * (a.steps.end - a.steps.first))))
            return true;
    }
    return false;
}

static double threads_in_event_loop(const struct evidence *evidence, struct subject subject,
                                    uint32_t causes)
{
    CLEANUP(contrast_deinit)
    struct contrast contrast = contrast_of(evidence, with_causes(subject, PROFILE_WALL, causes));

    return headline_activity(&contrast, IN_EVENT_LOOP).rate;
}

static double stretch_of(const struct evidence *evidence, struct subject subject)
{
    double running = threads_in_event_loop(evidence, subject, CAUSE_BIT(CAUSE_CPU));
    double queued = threads_in_event_loop(evidence, subject,
                                          CAUSE_BIT(CAUSE_RUNQUEUE) | CAUSE_BIT(CAUSE_THROTTLED));

    return running > 0 ? 1 + queued / running : 1;
}

static bool fill_in(const struct evidence *evidence, struct finding *finding)
{
    CLEANUP(contrast_deinit) struct contrast contrast = contrast_of(evidence, finding->subject);

    if (finding->is_standing ||
        (finding->verdict == VERDICT_DEADLOCK && excess_of(contrast.level) < 1)) {
        array_each (row, &contrast.rows)
            row->level.usual = contrast.level.usual = 0;
    }
    finding->span = evidence_span_of(evidence, finding->subject.steps);
    finding->level = contrast.level;
    finding->headline = headline_of(&contrast);
    finding->target = finding->blocker.function = "";
    name_process(evidence, &contrast, finding);
    finding->blocks_event_loop =
        finding->verdict != VERDICT_NEIGHBOUR && finding->verdict != VERDICT_THROTTLED &&
        finding->processes == 1 &&
        2 * excess_of(headline_activity(&contrast, IN_EVENT_LOOP)) > excess_of(contrast.level);
    if (finding->blocks_event_loop && finding->verdict == VERDICT_CPU)
        finding->stretch = stretch_of(evidence, finding->subject);
    return finding->verdict == VERDICT_CPU ? judge_cpu(evidence, &contrast, finding)
                                           : judge_wait(evidence, &contrast, finding);
}

static int earliest_first(const void *left, const void *right)
{
    const struct finding *a = left, *b = right;

    return COMPARE(a->is_standing, b->is_standing) ?: COMPARE(a->subject.steps.first, b->subject.steps.first)
           ?: COMPARE(b->subject.steps.end, a->subject.steps.end) ?: COMPARE(a->verdict, b->verdict);
}

/* Adds it to the findings if it did harm. */
static struct error *judge(struct evidence *evidence, struct finding finding, unsigned *zooms,
                           finding_list *findings)
{
    TRY(query_deadline_check(&evidence->request->sources->deadline));
    if (findings->count >= MAX_FINDINGS / 2 || is_known(findings, &finding) ||
        !fill_in(evidence, &finding))
        return NULL;

    struct threshold least = thresholds[finding.verdict];
    double seconds = finding.size * finding_seconds(&finding);
    if (seconds >= least.seconds && (*zooms)++ < MAX_ZOOMS)
        TRY(zoom_in(evidence, &finding));
    if (seconds < least.seconds / MINOR_PARTS ||
        !span_overlaps(finding.span, evidence->request->selector.window))
        return NULL;

    double size = fmax(finding.size, finding.shared_size);
    finding.is_minor |= size < least.size || size * finding_seconds(&finding) < least.seconds;
    for (size_t i = finding.subject.steps.first; i < finding.subject.steps.end; i++)
        evidence_step(evidence, i)->has_incident |= !finding.is_minor && !finding.is_standing;
    array_push(findings, finding);
    return NULL;
}

/* On a busy host, a service's time in the run queue is too uneven for a rise to show by itself.
 * Where others are known to have waited for that service, the rise needs no such proof. */
static struct error *judge_queue_of_peer(struct evidence *evidence, struct finding wait,
                                         unsigned *zooms, finding_list *findings)
{
    struct subject peer = with_causes(wait.subject, PROFILE_WALL, CAUSE_BIT(CAUSE_RUNQUEUE));

    peer.service = evidence_process(evidence, wait.blocker.process)->service;
    if (wait.verdict != VERDICT_NETWORK || wait.is_minor || !wait.blocker.process ||
        excess_of(contrast_level(evidence, peer)) < wait.size / 3)
        return NULL;
    return judge(
        evidence,
        (struct finding){.verdict = VERDICT_NEIGHBOUR, .cause = CAUSE_RUNQUEUE, .subject = peer},
        zooms, findings);
}

struct error *findings_judge(struct evidence *evidence, finding_list *candidates,
                             finding_list *findings)
{
    unsigned zooms = 0;

    array_sort(candidates, earliest_first);
    array_each (candidate, candidates)
        TRY(judge(evidence, *candidate, &zooms, findings));
    for (size_t i = 0, count = findings->count; i < count; i++)
        TRY(judge_queue_of_peer(evidence, findings->at[i], &zooms, findings));
    return NULL;
}

void findings_deinit(finding_list *findings)
{
    array_each (finding, findings)
        memory_free(finding->touched_in);
    array_deinit(findings);
}
