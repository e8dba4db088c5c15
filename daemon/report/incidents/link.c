/* Groups findings into incidents: which is the cause of which, and how much harm did each do? */
#include <math.h>
#include <sys/param.h>

#include "report/incidents/finding.h"

/* A service that ran less than this had no work of its own to be slowed. */
#define IDLE_CORES 0.002

/* So many cores that a hypervisor took are a neighbour too. */
#define LEAST_STEAL_CORES 0.1

/* How much a thread or a core counts. A wait for somebody else is more often a symptom than a
 * cause, and some causes bring the others with them. */
static const struct gravity {
    double as_cause, as_harm;
} gravities[VERDICT_KINDS] = {
    [VERDICT_OOM_KILL] = {1e9, 12},    [VERDICT_CRASH] = {1e8, 10},
    [VERDICT_DEADLOCK] = {1e7, 10},    [VERDICT_THROTTLED] = {20, 1},
    [VERDICT_MEMORY] = {4, 1},         [VERDICT_GC] = {4, 1},
    [VERDICT_DISK] = {2, 1},           [VERDICT_CPU] = {1.5, 1},
    [VERDICT_LOCK] = {1, 1},           [VERDICT_NETWORK] = {0.5, 0.5},
    [VERDICT_NEIGHBOUR] = {0.05, 0.5}, [VERDICT_STALL] = {0.1, 0.3},
};

static bool coincide(const struct finding *a, const struct finding *b)
{
    double shared = (double)(MIN(a->span.until_ms, b->span.until_ms) -
                             MAX(a->span.since_ms, b->span.since_ms)) /
                    MS_PER_S;

    return shared >= fmin(finding_seconds(a), finding_seconds(b)) / 2;
}

static uint32_t kin_of(const struct evidence *evidence, uint32_t process)
{
    return evidence_process(evidence, process)->kin;
}

static bool is_queued(const struct finding *finding)
{
    return finding->verdict == VERDICT_NEIGHBOUR && finding->cause == CAUSE_RUNQUEUE;
}

static double strength_of(const struct finding *finding)
{
    double size = finding->subject.kind == PROFILE_PARKED && finding->verdict != VERDICT_LOCK
                      ? fmin(finding->size, 1)
                      : finding->size;

    return gravities[finding->verdict].as_cause * size * (finding->is_standing ? 0.1 : 1);
}

/* Whether the wait's blocker was doing just what the other finding is about. */
static bool is_blocked_by(const struct evidence *evidence, const struct finding *wait,
                          const struct finding *other)
{
    const struct known_process *blocker = evidence_process(evidence, wait->blocker.process);

    if (wait->blocker.peer && wait->blocker.peer == other->subject.service &&
        wait->subject.service != other->subject.service && other->verdict != VERDICT_STALL)
        return true;
    if (!wait->blocker.process || (is_queued(other) && wait->cause != CAUSE_NETWORK))
        return false;
    if (is_queued(wait))
        return blocker->kin == kin_of(evidence, other->process) &&
               (other->subject.kind == PROFILE_CPU || other->verdict == VERDICT_NEIGHBOUR);
    if (blocker->service != other->subject.service)
        return false;
    if (blocker->service == wait->subject.service)
        return wait->verdict == VERDICT_LOCK && other->cause == wait->blocker.cause &&
               other->subject.kind == PROFILE_WALL && other->verdict != VERDICT_LOCK &&
               other->verdict != VERDICT_STALL;
    /* A peer that sleeps is slow on purpose, and the wait for it is all that went wrong. */
    return other->verdict != VERDICT_STALL || other->cause != CAUSE_SLEEP;
}

/* Two services that wait for a disk at the same time most likely wait for the same one. */
static bool is_outweighed_by(const struct evidence *evidence, const struct finding *finding,
                             const struct finding *other)
{
    bool share_disk = finding->verdict == VERDICT_DISK && other->verdict == VERDICT_DISK;
    bool is_its_peer =
        finding->verdict == VERDICT_STALL &&
        evidence_process(evidence, other->blocker.process)->service == finding->subject.service;

    if (finding->subject.service != other->subject.service && !share_disk && !is_its_peer)
        return false;
    /* A death is an incident of its own. */
    if (finding->death)
        return false;
    if (is_queued(finding) && finding->blocker.process)
        return kin_of(evidence, finding->blocker.process) == kin_of(evidence, finding->process) &&
               !is_queued(other);
    return is_its_peer || strength_of(other) > strength_of(finding);
}

/* Services that wait for one holder, one file's lock or one server have one incident. */
static bool shares_wait_with(const struct evidence *evidence, const struct finding *finding,
                             const struct finding *other)
{
    if (finding->verdict != other->verdict || other->size < finding->size)
        return false;
    if (finding->verdict == VERDICT_NETWORK)
        return *finding->address && strcmp(finding->address, other->address) == 0;
    if (finding->verdict != VERDICT_LOCK)
        return false;
    if (finding->blocker.process && other->blocker.process)
        return finding->blocker.process == other->blocker.process ||
               (*finding->target == '/' && strcmp(finding->target, other->target) == 0);
    return *finding->target && strcmp(finding->target, other->target) == 0 &&
           (*finding->target == '/' ||
            kin_of(evidence, finding->process) == kin_of(evidence, other->process));
}

/* A program that waits for several peers at once does not say for which, and so seems only to
 * stall. A death lasts only a moment, and any short stall would fit it by chance. */
static bool stalls_with(const struct evidence *evidence, const struct finding *finding,
                        const struct finding *other)
{
    return finding->verdict == VERDICT_STALL && other->verdict != VERDICT_STALL &&
           !is_queued(other) && !other->death &&
           llabs(finding->span.since_ms - other->span.since_ms) <= evidence->grain_ms &&
           llabs(finding->span.until_ms - other->span.until_ms) <= evidence->grain_ms;
}

/* The steps at an incident's edges have only a part of it, and may be findings of their own. */
static void join_edges(const struct evidence *evidence, finding_list *findings)
{
    array_each (finding, findings) {
        array_each (other, findings) {
            struct span near = {other->span.since_ms - evidence->grain_ms,
                                other->span.until_ms + evidence->grain_ms};

            if (!finding->explained_by && !finding->death && !other->is_minor &&
                finding->verdict == other->verdict &&
                finding->subject.service == other->subject.service &&
                finding->cause == other->cause &&
                (finding->verdict != VERDICT_CPU ||
                 strcmp(finding->headline.function, other->headline.function) == 0) &&
                span_overlaps(finding->span, near) && finding_root(other) != finding &&
                finding->size * finding_seconds(finding) < other->size * finding_seconds(other))
                finding->explained_by = other;
        }
    }
}

/* A crash explains nothing that began before it. Often it is the kill that ended the trouble. */
static bool is_too_late(const struct evidence *evidence, const struct finding *finding,
                        const struct finding *other)
{
    return other->verdict == VERDICT_CRASH &&
           finding->span.since_ms < other->span.since_ms - 2 * evidence->grain_ms;
}

static void link_by(const struct evidence *evidence, finding_list *findings,
                    bool (*is_explained)(const struct evidence *, const struct finding *,
                                         const struct finding *))
{
    array_each (finding, findings) {
        struct finding *best = NULL;

        array_each (other, findings) {
            if (!finding->explained_by && finding_root(other) != finding &&
                !finding_root(other)->is_minor && coincide(finding, other) &&
                !is_too_late(evidence, finding, other) && is_explained(evidence, finding, other) &&
                (!best || strength_of(other) > strength_of(best)))
                best = other;
        }
        finding->explained_by = finding->explained_by ?: best;
    }
}

static double stolen_cores(const struct evidence *evidence, struct steps steps)
{
    double stolen_ns = 0, time_ns = 0;

    for (size_t i = steps.first; i < steps.end; i++) {
        const struct slice *slice = evidence_step(evidence, i)->slices[PROFILE_WALL];

        stolen_ns += slice ? (double)slice->counters[COUNTER_STEAL_NS] : 0;
        time_ns += slice ? (double)slice->recorded_ns : 0;
    }
    return time_ns > 0 ? stolen_ns / time_ns : 0;
}

static double cores_of_kin(const struct evidence *evidence, uint32_t kin, struct steps steps)
{
    double used_ns = 0, time_ns = 0;

    for (size_t i = steps.first; i < steps.end; i++) {
        const struct slice *slice = evidence_step(evidence, i)->slices[PROFILE_CPU];

        if (!slice)
            continue;
        time_ns += (double)slice->recorded_ns;
        profile_each (row, &slice->profile) {
            if (kin_of(evidence, evidence->process_of[PROFILE_CPU][row->key.labels]) == kin)
                used_ns += (double)row->amount.weight;
        }
    }
    return time_ns > 0 ? used_ns / time_ns : 0;
}

static bool was_idle(const struct evidence *evidence, struct subject subject)
{
    subject.kind = PROFILE_WALL;
    subject.causes = CAUSE_BIT(CAUSE_CPU);
    return contrast_level(evidence, subject).usual < IDLE_CORES;
}

/* Whoever took the CPUs from a service is a neighbour, unless it is a service whose own work went
 * wrong. */
static void add_neighbour(const struct evidence *evidence, struct finding victim,
                          finding_list *findings)
{
    uint32_t kin = kin_of(evidence, victim.blocker.process);

    array_each (other, findings) {
        if (other->is_minor || !coincide(&victim, other) ||
            !is_blocked_by(evidence, &victim, other))
            continue;
        if (other->verdict == VERDICT_CPU && was_idle(evidence, other->subject))
            other->verdict = VERDICT_NEIGHBOUR;
        return;
    }
    array_push(
        findings,
        (struct finding){
            .verdict = VERDICT_NEIGHBOUR,
            .subject = {.kind = PROFILE_CPU,
                        .service = evidence_process(evidence, victim.blocker.process)->service,
                        .steps = victim.subject.steps},
            .span = victim.span,
            .level.rate = cores_of_kin(evidence, kin, victim.subject.steps),
            .size = victim.size,
            .process = victim.blocker.process,
            .headline = {victim.blocker.function, ""},
            .target = "",
            .blocker.function = ""});
}

static void add_neighbours(const struct evidence *evidence, finding_list *findings)
{
    for (size_t i = 0, count = findings->count; i < count; i++) {
        struct finding *finding = &findings->at[i];

        if (!is_queued(finding) || finding->is_minor)
            continue;
        if (!finding->blocker.process) {
            double stolen = stolen_cores(evidence, finding->subject.steps);

            finding->target =
                stolen >= fmax(LEAST_STEAL_CORES, finding->size / 4) ? "the hypervisor" : "";
        } else if (kin_of(evidence, finding->blocker.process) !=
                   kin_of(evidence, finding->process)) {
            add_neighbour(evidence, *finding, findings);
        }
    }
}

/* Services that wait for a CPU at the same time, with nobody to blame, have the same neighbour.
 * Where some finding took the CPUs, it is that one. */
static bool shares_cpus_with(const struct evidence *evidence, const struct finding *finding,
                             const struct finding *other)
{
    return is_queued(finding) && (other->subject.kind == PROFILE_CPU
                                      ? other->size >= 0.5 || other->verdict == VERDICT_NEIGHBOUR
                                      : is_queued(other) && other->size > finding->size);
}

/* Many threads that wait are worse than one, but not many times worse. */
static double harm_of(const struct finding *finding)
{
    double size = finding->size > 1 ? 1 + log2(finding->size) : finding->size;

    if (finding->death)
        return gravities[finding->verdict].as_harm * finding->size * (1 + log2(finding->times));
    if (finding->subject.kind == PROFILE_PARKED && finding->verdict == VERDICT_MEMORY)
        size = fmin(size, 0.5);
    return gravities[finding->verdict].as_harm * size * finding_seconds(finding) *
           (finding->is_standing ? 0.02 : 1);
}

void findings_link(const struct evidence *evidence, finding_list *findings)
{
    add_neighbours(evidence, findings);
    join_edges(evidence, findings);
    link_by(evidence, findings, is_blocked_by);
    link_by(evidence, findings, is_outweighed_by);
    link_by(evidence, findings, shares_wait_with);
    link_by(evidence, findings, shares_cpus_with);
    link_by(evidence, findings, stalls_with);
    /* A minor finding that has found its cause may lead others to it. */
    link_by(evidence, findings, is_blocked_by);
    array_each (finding, findings)
        ((struct finding *)finding_root(finding))->harm += harm_of(finding);
}
