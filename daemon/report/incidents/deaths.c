/* Findings from events: crashes and OOM kills. */
#include <math.h>
#include <sys/param.h>

#include "profile/service_key.h"
#include "report/common/growers.h"
#include "report/common/own_code.h"
#include "report/incidents/finding.h"

/* Failures of one service that follow each other so closely are one loop. */
#define LOOP_GAP_MS (6 * MS_PER_MINUTE)

/* A process that lasted so long was a service, and somebody missed it. */
#define SERVICE_AGE_MS (30 * MS_PER_S)

/* A supervisor starts a process again so soon. A timer seldom does. */
#define SUPERVISED_MS (5 * MS_PER_S)

/* A shell or a container's engine passes an end on so soon. */
#define RELAYED_WITHIN_MS (10 * MS_PER_S)

enum {
    LEAST_LOOP = 3,
    LEAST_GROWTH_KIB = 32 * 1024,
};

/* The killer takes the largest process, which need not be the one that grew. */
static void blame_growth(struct evidence *evidence, struct finding *finding)
{
    const struct process_event *event = &finding->death->event;
    AUTO_ARRAY grower_list growers = {0};

    finding->limit_kib = (uint64_t)event->limit_kib;
    finding->level.rate = (double)event->peak_kib;
    growers_before_kill(&evidence->memory, finding->death->pid, event->time_ms, event->limit_kib,
                        &growers);
    if (!growers.count || grower_rise_kib(growers.at) < (uint64_t)event->peak_kib / 10)
        return;

    uint32_t grower =
        evidence_find_process(evidence, &evidence->memory.dictionary, growers.at->series->labels);
    finding->process = grower ?: finding->process;
    finding->level =
        (struct level_change){(double)growers.at->usage.of[MEASURE_PEAK_RESIDENT_KIB],
                              (double)growers.at->usage.of[MEASURE_FIRST_RESIDENT_KIB]};
    finding->span.since_ms =
        MIN(grower_since_ms(growers.at,
                            (struct span){event->time_ms - GROWERS_LOOKBACK_MS, event->time_ms}),
            event->time_ms);
}

/* What came of each process that ended, by its pid. */
struct succession {
    uint32_t key;
    bool has_lasted;    /* it did, or one that it took over from */
    int64_t restart_ms; /* 1 more than the time until it was started again; 0 if it was not */
    int64_t relayed_ms; /* when its exit passed on the end of another */
    uint32_t previous_pid;
    size_t loop; /* 1 more than the index of the finding that has its failure; 0 if none has */
};

static void list_successions(const struct evidence *evidence, struct table *successions)
{
    array_each (listed, &evidence->events.list) {
        const struct process_event *event = &listed->event;
        bool has_lasted = process_event_is_end(event) && event->age_ms >= SERVICE_AGE_MS;

        if (event->kind == PROCESS_RESTART) {
            struct succession *before =
                table_ensure(successions, &(uint32_t){(uint32_t)event->previous_pid});

            before->restart_ms = event->down_ms + 1;
            has_lasted = before->has_lasted;
        }

        struct succession *own = table_ensure(successions, &listed->pid);
        own->has_lasted |= has_lasted;
        if (event->kind == PROCESS_RESTART)
            own->previous_pid = (uint32_t)event->previous_pid;
    }
}

/* Nobody means a crash. But checks and jobs exit with an error all the time, and a kill is one way
 * to restart a service. So those count for a process that had lasted, and little for any other. */
static double size_of_death(const struct finding *finding, const struct process_event *event,
                            const struct succession *succession)
{
    bool is_loop = finding->times >= LEAST_LOOP && succession->restart_ms;

    if (event->kind == PROCESS_OOM_KILL)
        return 100;
    if (process_event_is_crash(event))
        return succession->restart_ms || succession->has_lasted ? 100 : 1;
    if (!succession->has_lasted)
        return is_loop && finding->times >= 2 * LEAST_LOOP &&
                       succession->restart_ms <= SUPERVISED_MS
                   ? 0.1
                   : 0;
    if (!succession->restart_ms)
        return event->age_ms >= 2 * SERVICE_AGE_MS ? 2 : 0;
    return is_loop ? 100 : event->kind == PROCESS_EXIT ? 5 : 0;
}

static bool is_ancestor(const struct dictionary *dictionary, uint32_t pid, uint32_t labels)
{
    uint32_t task = dictionary_labels(dictionary, labels)->of[LABEL_TASK];

    while (task && dictionary_task(dictionary, task)->key.pid != pid)
        task = dictionary_task(dictionary, task)->parent;
    return task;
}

static bool has_code_of(const struct process_event *exit, const struct process_event *end)
{
    return process_event_is_failure(end) &&
           exit->code == end->code + (end->kind == PROCESS_EXIT ? 0 : SHELL_SIGNAL_BASE);
}

/* Whether such an exit only passes on how another process ended, as those of shells, container
 * monitors and `docker run` do. But a service that gives up when a short job fails has failed
 * itself. */
static bool passes_on(const struct process_event *exit, const struct process_event *end,
                      bool is_its_ancestor)
{
    if (exit->age_ms >= SERVICE_AGE_MS && end->age_ms < SERVICE_AGE_MS)
        return is_its_ancestor && (end->kind == PROCESS_OOM_KILL || process_event_is_crash(end));
    return is_its_ancestor || end->kind != PROCESS_EXIT;
}

/* A supervisor restarts the ancestor, but the failure is told of the descendant. */
static void find_relay(const struct event_history *events, const struct listed_event *exit,
                       struct table *successions)
{
    struct succession *own = table_find(successions, &exit->pid);
    size_t at = array_rank(&events->list, event.time_ms, exit->event.time_ms);

    while (at-- && events->list.at[at].event.time_ms >= exit->event.time_ms - RELAYED_WITHIN_MS) {
        const struct listed_event *end = &events->list.at[at];
        struct succession *its = table_find(successions, &end->pid);

        if (its == own || !has_code_of(&exit->event, &end->event))
            continue;

        bool is_its_ancestor = is_ancestor(&events->answer.dictionary, exit->pid, end->labels);
        if (!passes_on(&exit->event, &end->event, is_its_ancestor))
            continue;
        own->relayed_ms = exit->event.time_ms;
        if (is_its_ancestor) {
            its->has_lasted |= own->has_lasted;
            its->restart_ms = its->restart_ms ?: own->restart_ms;
        }
    }
}

/* Containers with different names are one service only if one took over from the other. */
static struct finding *find_loop(const struct evidence *evidence, finding_list *findings,
                                 const struct listed_event *listed, size_t previous_loop)
{
    const struct dictionary *dictionary = &evidence->events.answer.dictionary;
    uint32_t container = dictionary_labels(dictionary, listed->labels)->of[LABEL_CONTAINER];

    for (size_t i = 0; i < findings->count; i++) {
        const struct listed_event *first = findings->at[i].death;

        if (!first || first->event.code != listed->event.code ||
            (first->event.kind == PROCESS_OOM_KILL) != (listed->event.kind == PROCESS_OOM_KILL) ||
            listed->event.time_ms >= findings->at[i].span.until_ms + LOOP_GAP_MS)
            continue;
        if (i + 1 == previous_loop ||
            (dictionary_labels(dictionary, first->labels)->of[LABEL_CONTAINER] == container &&
             service_key(dictionary, first->labels) == service_key(dictionary, listed->labels)))
            return &findings->at[i];
    }
    return NULL;
}

static void name_crash(const struct evidence *evidence, struct finding *finding,
                       const struct listed_event *listed)
{
    const struct dictionary *dictionary = &evidence->events.answer.dictionary;

    if (listed->stack && !*finding->headline.function)
        finding->headline.function = dictionary_string(
            dictionary,
            dictionary_leaf(dictionary, own_code_of_crash(dictionary, listed->stack))->name);
}

/* A runtime aborts when its own heap is full. */
static void note_growth(const struct evidence *evidence, struct finding *finding)
{
    const struct listed_event *death = finding->death;
    struct span before = {death->event.time_ms - MIN(GROWERS_LOOKBACK_MS, death->event.age_ms),
                          death->event.time_ms + 1};

    array_each (series, &evidence->memory.series) {
        struct usage usage = memory_series_pid(&evidence->memory, series) == death->pid
                                 ? memory_series_over(series, before)
                                 : (struct usage){0};
        struct level_change level = {(double)usage.of[MEASURE_RESIDENT_KIB],
                                     (double)usage.of[MEASURE_FIRST_RESIDENT_KIB]};

        if (excess_of(level) >= fmax(LEAST_GROWTH_KIB, level.usual))
            finding->level = level;
    }
}

static void add_death(struct evidence *evidence, const struct listed_event *listed,
                      struct table *successions, finding_list *findings)
{
    struct succession *succession = table_find(successions, &listed->pid);
    const struct succession *previous = table_find(successions, &succession->previous_pid);
    enum verdict_kind verdict =
        listed->event.kind == PROCESS_OOM_KILL ? VERDICT_OOM_KILL : VERDICT_CRASH;
    struct finding *finding = find_loop(evidence, findings, listed, previous ? previous->loop : 0);

    if (!finding && findings->count >= MAX_FINDINGS)
        return;
    if (!finding) {
        array_push(findings,
                   finding_of_process(
                       evidence, verdict, evidence->process_of[PROFILE_EVENTS][listed->labels],
                       (struct span){listed->event.time_ms, listed->event.time_ms + 1}));
        finding = &findings->at[findings->count - 1];
        finding->death = listed;
        if (verdict == VERDICT_OOM_KILL)
            blame_growth(evidence, finding);
        else
            note_growth(evidence, finding);
    }
    succession->loop = (size_t)(finding - findings->at) + 1;
    finding->times += 1 + (uint32_t)listed->event.skipped;
    finding->span.until_ms = listed->event.time_ms + MS_PER_S;
    finding->size = fmax(finding->size, size_of_death(finding, &listed->event, succession));
    finding->is_minor = finding->size <= 0;
    name_crash(evidence, finding, listed);
}

void findings_add_deaths(struct evidence *evidence, finding_list *findings)
{
    struct span window = evidence->request->selector.window;
    AUTO_TABLE struct table successions = TABLE_BY_KEY(struct succession);

    list_successions(evidence, &successions);
    array_each (listed, &evidence->events.list) {
        if (process_event_is_failure(&listed->event) && listed->event.kind == PROCESS_EXIT)
            find_relay(&evidence->events, listed, &successions);
    }
    array_each (listed, &evidence->events.list) {
        const struct succession *succession = table_find(&successions, &listed->pid);

        if (process_event_is_failure(&listed->event) && listed->event.time_ms >= window.since_ms &&
            listed->event.time_ms != succession->relayed_ms)
            add_death(evidence, listed, &successions, findings);
    }
}
