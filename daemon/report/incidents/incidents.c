#include "report/incidents/incidents.h"

#include <math.h>
#include <sys/param.h>

#include "report/common/next_question.h"
#include "report/incidents/sentences.h"

enum {
    MAX_INCIDENTS = 100,
    MAX_VICTIMS = 20
};

static const char *const verdict_names[VERDICT_KINDS] = {
    [VERDICT_CPU] = "cpu",
    [VERDICT_LOCK] = "lock",
    [VERDICT_DEADLOCK] = "deadlock",
    [VERDICT_GC] = "gc",
    [VERDICT_THROTTLED] = "throttled",
    [VERDICT_NEIGHBOUR] = "neighbour",
    [VERDICT_NETWORK] = "network",
    [VERDICT_DISK] = "disk",
    [VERDICT_MEMORY] = "memory",
    [VERDICT_OOM_KILL] = "oom_kill",
    [VERDICT_CRASH] = "crash",
    [VERDICT_STALL] = "stall",
};

/* No pid is named for a time before it existed. One that came later than the finding gives way to
 * its service. One that is too short to have a known start gets no name. */
static uint32_t named_for(const struct evidence *evidence, uint32_t id,
                          const struct finding *finding)
{
    const struct known_process *process = evidence_process(evidence, id);
    size_t first = finding->subject.steps.first;

    if (finding->death || process->life.first < MAX(first, 1) ||
        (process->started_ms && process->life.first <= first + 1))
        return id;
    return process->service != id ? named_for(evidence, process->service, finding) : 0;
}

static json_t *write_pid(const struct evidence *evidence, uint32_t process)
{
    uint32_t pid = evidence_process(evidence, process)->key.pid;

    return pid && pid != TASK_POOLED ? json_integer(pid) : json_null();
}

static const char *service_name_of(const json_t *victim)
{
    return json_get_string(victim,
                           json_object_get(victim, "workload") ? "workload" : "container_name");
}

static bool is_listed(const json_t *victims, const json_t *other)
{
    size_t index;
    json_t *victim;

    json_array_foreach (victims, index, victim) {
        if (strcmp(json_get_string(victim, "comm"), json_get_string(other, "comm")) == 0 &&
            strcmp(service_name_of(victim), service_name_of(other)) == 0)
            return true;
    }
    return false;
}

static int largest_first(const void *left, const void *right)
{
    const struct finding *a = *(const struct finding *const *)left,
                         *b = *(const struct finding *const *)right;

    return COMPARE(b->harm, a->harm) ?: COMPARE(b->size, a->size) ?: COMPARE(a, b);
}

typedef ARRAY(const struct finding *) finding_order;

/* The other services, each by what it suffered most. */
static json_t *write_victims(const struct evidence *evidence, const finding_order *order,
                             const struct finding *root)
{
    json_t *victims = json_array();

    array_each (next, order) {
        const struct finding *finding = *next;
        const char *comm = evidence_comm(evidence, finding->process);

        if (finding_root(finding) != root || finding->subject.service == root->subject.service ||
            finding->subject.service ==
                evidence_process(evidence, root->blocker.process)->service ||
            (root->verdict == VERDICT_NEIGHBOUR &&
             evidence_process(evidence, finding->process)->kin ==
                 evidence_process(evidence, root->process)->kin) ||
            json_array_size(victims) == MAX_VICTIMS)
            continue;

        AUTO_JSON json_t *victim =
            json_pack("{s:o, s:s, s:s, s:f, s:o}", "pid",
                      write_pid(evidence, named_for(evidence, finding->process, root)), "comm",
                      comm, "cause", cause_name(finding->cause), "threads", finding->size,
                      "summary", sentences_symptom(finding));
        if (!is_listed(victims, evidence_with_container(victim, evidence, finding->process)))
            json_array_append(victims, victim);
    }
    return victims;
}

/* Returns the method, and sets its own parameters. */
static const char *choose_question(const struct finding *finding, json_t *params)
{
    const char *function = finding->headline.function;

    if (finding->verdict == VERDICT_CRASH || (finding->death && !*function))
        return "events";
    if (finding->subject.kind == PROFILE_MEMORY) {
        next_question_set_text(params, "kind", *function ? "memory" : "");
        return *function ? "stacks" : "memory";
    }
    if (finding->verdict == VERDICT_NEIGHBOUR)
        return finding->subject.kind == PROFILE_CPU && finding->level.rate > 0 ? "ps" : "blame";
    if (finding->subject.kind == PROFILE_CPU) {
        next_question_set_text(params, "function", function);
        next_question_set_text(params, "sort", "total");
        return *function ? "callers" : "top";
    }
    if (finding->verdict == VERDICT_STALL && finding->subject.kind == PROFILE_WALL) {
        next_question_set_text(params, "kind", "wall");
        next_question_set_text(params, "through", function);
        return "stacks";
    }
    if (finding->cause == CAUSE_IDLE)
        json_object_set_new(params, "idle", json_true());
    return finding->blocker.process ? "blame" : "waits";
}

static bool select_container(const json_t *names, json_t *params)
{
    static const char *const keys[][2] = {
        {"namespace", "namespace"}, {"pod", "pod"}, {"container", "container_name"}};

    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        json_t *name = json_object_get(names, keys[i][1]);

        if (name)
            json_object_set_new(params, keys[i][0], json_pack("[O]", name));
    }
    return json_object_size(names) > 0;
}

/* A command may be several services'. Their unit or container tells them apart, or else a pid. */
static void select_service(const struct evidence *evidence, const struct finding *finding,
                           json_t *params)
{
    uint32_t id = finding->death && !*finding->headline.function
                      ? evidence->process_of[PROFILE_EVENTS][finding->death->labels]
                      : finding->process;
    const struct known_process *own = evidence_process(evidence, id),
                               *service = evidence_process(evidence, own->service);
    const char *cgroup = pool_at(&evidence->names, own->key.cgroup);
    AUTO_JSON json_t *names = evidence_with_container(json_object(), evidence, id);
    bool shares_command = false, shares_cgroup = false;

    json_object_set_new(params, "comm", json_pack("[s]", evidence_comm(evidence, id)));
    table_each (const struct known_process, other, &evidence->processes) {
        if (other->service != own->service && other->key.comm == own->key.comm && other->life.end) {
            shares_command = true;
            shares_cgroup |= other->kin == own->kin;
        }
    }
    if (!shares_command || finding->verdict == VERDICT_CRASH || json_object_get(params, "pid"))
        return;
    if (shares_cgroup && service->key.pid != TASK_POOLED)
        json_object_update_new(params, json_pack("{s:[I], s:b}", "pid",
                                                 (json_int_t)service->key.pid, "children", true));
    else if (!select_container(names, params))
        json_object_set_new(params, "cgroup", json_pack("[s]", cgroup));
}

static void set_next(json_t *incident, const struct evidence *evidence,
                     const struct finding *finding)
{
    AUTO_JSON json_t *params = json_deep_copy(evidence->request->params);

    json_object_del(params, "kind");
    if (finding->subject.kind == PROFILE_MEMORY || finding->verdict == VERDICT_STALL) {
        json_object_del(params, "thread");
        json_object_del(params, "through");
        json_object_del(params, "mode");
    }
    json_object_update_new(
        params, json_pack("{s:f, s:f}", "since", floor((double)finding->span.since_ms / MS_PER_S),
                          "until", ceil((double)finding->span.until_ms / MS_PER_S)));
    if (finding->verdict != VERDICT_NEIGHBOUR)
        select_service(evidence, finding, params);
    next_question_write(incident, choose_question(finding, params), params);
}

static json_t *write_incident(const struct evidence *evidence, const finding_order *order,
                              const struct finding *finding)
{
    uint32_t culprit = sentences_culprit(finding), named = named_for(evidence, culprit, finding);
    const struct known_process *process = evidence_process(evidence, named);
    int64_t since_ms =
        MAX(finding->span.since_ms, MIN(process->started_ms, finding->span.until_ms - 1));
    json_t *incident = json_pack(
        "{s:f, s:f, s:s, s:o, s:o, s:s, s:s, s:s, s:o, s:o}", "since", (double)since_ms / MS_PER_S,
        "until", (double)finding->span.until_ms / MS_PER_S, "verdict",
        verdict_names[finding->verdict], "summary", sentences_summary(evidence, finding), "pid",
        write_pid(evidence, named), "comm", evidence_comm(evidence, culprit), "cgroup",
        pool_at(&evidence->names, evidence_process(evidence, culprit)->key.cgroup), "function",
        finding->headline.function, "details", sentences_details(evidence, finding), "victims",
        write_victims(evidence, order, finding));

    set_next(incident, evidence, finding);
    return evidence_with_container(incident, evidence, culprit);
}

static void write_incidents(const struct evidence *evidence, const finding_list *findings,
                            json_t *reply)
{
    AUTO_ARRAY finding_order order = {0};
    uint32_t most = report_limit(evidence->request->params, MAX_INCIDENTS), total = 0;
    json_t *incidents = json_array();

    array_each (finding, findings)
        array_push(&order, finding);
    array_sort(&order, largest_first);
    array_each (next, &order) {
        if (!(*next)->explained_by && !(*next)->is_minor && total++ < most)
            json_array_append_new(incidents, write_incident(evidence, &order, *next));
    }
    json_object_set_new(reply, "incidents", incidents);
    json_set_count(reply, "total_incidents", total);
}

struct error *incidents_write(struct evidence *evidence, struct function_series *all_series,
                              const change_list *changes, json_t *reply)
{
    CLEANUP(findings_deinit) finding_list findings = {0};
    AUTO_ARRAY finding_list candidates = {0};

    candidates_from_cpu(evidence, all_series, changes, &candidates);
    candidates_from_waits(evidence, &candidates);
    candidates_from_saturation(evidence, &candidates);
    TRY(findings_judge(evidence, &candidates, &findings));
    findings_add_deaths(evidence, &findings);
    TRY(findings_add_leaks(evidence, &findings));
    findings_link(evidence, &findings);
    write_incidents(evidence, &findings, reply);
    return NULL;
}
