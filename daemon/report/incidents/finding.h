/* A finding is one thing that went wrong in one service. An incident is a finding that no other
 * explains, with those that it explains. */
#pragma once

#include "report/compare/changes.h"
#include "report/incidents/headline.h"

enum verdict_kind {
    VERDICT_CPU,
    VERDICT_LOCK,
    VERDICT_DEADLOCK,
    VERDICT_GC,
    VERDICT_THROTTLED,
    VERDICT_NEIGHBOUR,
    VERDICT_NETWORK,
    VERDICT_DISK,
    VERDICT_MEMORY,
    VERDICT_OOM_KILL,
    VERDICT_CRASH,
    VERDICT_STALL,
    VERDICT_KINDS
};

/* Past so many, no more are looked for. */
enum {
    MAX_FINDINGS = 1000
};

/* Who had most of the blame for a wait. */
struct blocker_share {
    uint32_t process; /* 0 if nobody is known */
    uint32_t peer;    /* the service at a socket's other end, if the blame went on to another */
    enum cause cause;
    enum blame_evidence evidence;
    const char *function;
};

struct finding {
    enum verdict_kind verdict;
    struct subject subject; /* its kind tells what the level is of; memory's is in KiB */
    enum cause cause;
    struct span span;
    struct level_change level;
    double size;        /* the threads and cores that it took, to weigh it against others */
    double shared_size; /* with the other light services that a saturated host delayed */

    uint32_t process; /* that it is named for */
    uint32_t processes;
    struct headline headline;
    const char *target;
    char address[64]; /* of a connection's peer */
    const char *noun; /* of its coroutines */
    struct blocker_share blocker;

    bool is_minor;    /* it counts only as the victim of another */
    bool is_standing; /* it was so for as long as the service was seen */
    double stretch;   /* an event loop's CPU time with its waits for a CPU, over that without */
    bool has_stopped_work, blocks_event_loop, is_suspended;

    /* Of deaths and leaks. */
    const struct listed_event *death;
    uint32_t times;
    uint64_t limit_kib;
    char *touched_in;

    struct finding *explained_by;
    double harm;
};

typedef ARRAY(struct finding) finding_list;

void findings_deinit(finding_list *findings);

/* Each of these adds candidates, which have only their subject, cause and verdict. */
void candidates_from_cpu(const struct evidence *evidence, struct function_series *all_series,
                         const change_list *changes, finding_list *candidates);
void candidates_from_waits(const struct evidence *evidence, finding_list *candidates);
void candidates_from_saturation(const struct evidence *evidence, finding_list *candidates);

/* Keeps those that are not usual, not a start and not a recovery, and fills them in. */
MUST_CHECK struct error *findings_judge(struct evidence *evidence, finding_list *candidates,
                                        finding_list *findings);

void findings_add_deaths(struct evidence *evidence, finding_list *findings);

/* Adds processes that keep growing. It finds where they first touched memory, and where those did
 * that an OOM kill is blamed on. */
MUST_CHECK struct error *findings_add_leaks(struct evidence *evidence, finding_list *findings);

/* Sets `explained_by` and `harm`. It may add the neighbours that some were slowed by. */
void findings_link(const struct evidence *evidence, finding_list *findings);

/* One that comes from events or readings of memory, and so has no rows to contrast. */
static inline struct finding finding_of_process(const struct evidence *evidence,
                                                enum verdict_kind verdict, uint32_t process,
                                                struct span span)
{
    return (struct finding){.verdict = verdict,
                            .subject = {.kind = PROFILE_MEMORY,
                                        .service = evidence_process(evidence, process)->service,
                                        .steps = evidence_steps_of(evidence, span)},
                            .span = span,
                            .process = process,
                            .headline = {"", ""},
                            .target = "",
                            .blocker.function = ""};
}

static inline double finding_seconds(const struct finding *finding)
{
    return (double)(finding->span.until_ms - finding->span.since_ms) / MS_PER_S;
}

static inline const struct finding *finding_root(const struct finding *finding)
{
    while (finding->explained_by)
        finding = finding->explained_by;
    return finding;
}
