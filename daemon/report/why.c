/* What went wrong, and what changed? It looks within the window, and at the time before it. */
#include <math.h>
#include <sys/param.h>

#include "protocol/reply.h"
#include "report/common/envelope.h"
#include "report/common/list.h"
#include "report/common/next_question.h"
#include "report/common/own_code.h"
#include "report/common/series.h"
#include "report/compare/changes.h"
#include "report/incidents/incidents.h"
#include "store/reader.h"

enum {
    STEPS = 60
};

/* It takes some time to tell that a function is not usually there. */
#define LEAST_BASE_MS (2 * MS_PER_MINUTE)

/* A longer window may have too many short processes to tell them all apart. */
#define LONGEST_UNPOOLED_MS (2 * MS_PER_HOUR)

/* The kernel counts these exactly, so only their size matters. */
#define NOTABLE_OUTSIDE_CHANGE 0.05
#define NOTABLE_OUTSIDE_RATIO 1.5

static const struct outside_cause {
    const char *name;
    enum counter counter;
    bool needs_pressure, needs_waits;
} outside_causes[] = {
    {.name = "steal", .counter = COUNTER_STEAL_NS},
    {.name = "throttling", .counter = COUNTER_THROTTLED_NS, .needs_waits = true},
    {.name = "runqueue", .counter = COUNTER_RUNQUEUE_NS, .needs_waits = true},
    {.name = "interrupts", .counter = COUNTER_INTERRUPT_NS},
    {.name = "cpu_pressure", .counter = COUNTER_CPU_PRESSURE_NS, .needs_pressure = true},
    {.name = "io_pressure", .counter = COUNTER_IO_PRESSURE_NS, .needs_pressure = true},
    {.name = "memory_pressure", .counter = COUNTER_MEMORY_PRESSURE_NS, .needs_pressure = true},
};

/* Sets a stretch against the rest of the series. Those that are not known there are left out. */
static json_t *write_outside(const struct answer *answer, struct span span)
{
    json_t *list = json_array();

    for (const struct outside_cause *cause = outside_causes;
         cause < outside_causes + COUNT_OF(outside_causes); cause++) {
        double sums[2] = {0}, times_ns[2] = {0};

        array_each (slice, &answer->slices) {
            bool is_inside = span_overlaps(slice->span, span);

            sums[is_inside] += (double)slice->counters[cause->counter];
            times_ns[is_inside] +=
                cause->needs_pressure ? (double)slice->counters[COUNTER_PRESSURE_KNOWN_NS]
                : cause->needs_waits  ? (double)slice->counters[COUNTER_SCANNED_NS]
                                      : (double)slice->recorded_ns;
        }
        if (times_ns[false] <= 0 || times_ns[true] <= 0)
            continue;

        double usual = sums[false] / times_ns[false], rate = sums[true] / times_ns[true];
        bool has_changed = fabs(rate - usual) >= NOTABLE_OUTSIDE_CHANGE &&
                           fmax(rate, usual) >= NOTABLE_OUTSIDE_RATIO * fmin(rate, usual);
        json_array_append_new(list, json_pack("{s:s, s:f, s:f, s:b}", "cause", cause->name, "base",
                                              usual, "value", rate, "changed", has_changed));
    }
    return list;
}

/* Whatever has the most weight. */
struct vote {
    struct table ballots;
    uint32_t leader;
    uint64_t leader_weight, all_weight;
};

struct ballot {
    uint32_t key;
    uint64_t weight;
};

static void vote_for(struct vote *vote, uint32_t value, uint64_t weight)
{
    struct ballot *ballot = table_ensure(&vote->ballots, &value);

    ballot->weight += weight;
    vote->all_weight += weight;
    if (ballot->weight > vote->leader_weight) {
        vote->leader = value;
        vote->leader_weight = ballot->weight;
    }
}

static bool has_majority(const struct vote *vote)
{
    return 2 * vote->leader_weight > vote->all_weight;
}

static bool existed_at_start(const struct answer *answer, uint32_t pid, struct span span)
{
    array_each (slice, &answer->slices) {
        profile_each (row, &slice->profile) {
            if (slice->span.since_ms <= span.since_ms &&
                dictionary_pid(&answer->dictionary, row->key.labels) == pid)
                return true;
        }
    }
    return false;
}

static bool calls(const struct dictionary *dictionary, uint32_t stack, const char *caller,
                  const char *callee)
{
    bool is_past_callee = false;

    for (; stack; stack = dictionary_stack(dictionary, stack)->caller) {
        const char *name = dictionary_string(dictionary, dictionary_leaf(dictionary, stack)->name);

        if (strcmp(name, caller) == 0)
            return is_past_callee;
        is_past_callee |= strcmp(name, callee) == 0;
    }
    return false;
}

/* Of a rise, from the time when it was high, and of a fall likewise. */
static void set_particulars(json_t *out, const struct change *change,
                            struct function_series *all_series)
{
    enum {
        PID,
        FUNCTION,
        TARGET,
        IS_UNDER,
        VOTES
    };
    const struct answer *answer = all_series->sources[change->kind].answer;
    const struct dictionary *dictionary = &answer->dictionary;
    bool names_caller = change->entry->key.sort >= SERIES_WAIT;
    const char *function = function_series_name(all_series, change->entry->key.function),
               *under = function_series_name(all_series, change->under);
    struct vote votes[VOTES];

    for (int i = 0; i < VOTES; i++)
        votes[i] = (struct vote){.ballots = TABLE_BY_KEY(struct ballot)};
    array_each (slice, &answer->slices) {
        if (span_overlaps(slice->span, change->span) != (change->rate > change->usual_rate))
            continue;
        profile_each (row, &slice->profile) {
            const uint32_t *label = dictionary_labels(dictionary, row->key.labels)->of;
            uint32_t stack = row->key.stack;

            if (!function_series_takes(all_series, change->entry, change->kind, row))
                continue;
            if (names_caller)
                stack = own_code_of(dictionary, stack,
                                    dictionary_string(dictionary, label[LABEL_SYSCALL]));
            vote_for(&votes[PID], dictionary_pid(dictionary, row->key.labels), row->amount.weight);
            vote_for(&votes[FUNCTION], dictionary_leaf(dictionary, stack)->name,
                     row->amount.weight);
            vote_for(&votes[TARGET], label[LABEL_TARGET], row->amount.weight);
            vote_for(&votes[IS_UNDER], *under && calls(dictionary, row->key.stack, under, function),
                     row->amount.weight);
        }
    }
    if (votes[IS_UNDER].leader)
        json_object_set_new(out, "under", json_string(under));
    if (has_majority(&votes[PID]) && votes[PID].leader != TASK_POOLED &&
        existed_at_start(answer, votes[PID].leader, change->span))
        json_set_count(out, "pid", votes[PID].leader);
    if (has_majority(&votes[FUNCTION]) && votes[FUNCTION].leader)
        json_object_set_new(out, names_caller ? "caller" : "leaf",
                            report_string(answer, votes[FUNCTION].leader));
    if (has_majority(&votes[TARGET]) && votes[TARGET].leader)
        json_object_set_new(out, "target", report_string(answer, votes[TARGET].leader));
    for (int i = 0; i < VOTES; i++)
        table_clear(&votes[i].ballots);
}

/* Returns the method, and sets its own parameters. */
static const char *choose_question(const struct change *change, const char *function,
                                   json_t *params)
{
    bool is_wait = kind_is_scanned(change->kind);

    if (change->rate < change->usual_rate) {
        next_question_set_text(params, "sort", "total");
        next_question_set_text(params, "kind", is_wait ? "wall" : "");
        return "diff";
    }
    if (is_wait) {
        next_question_set_text(params, "by", "cause,syscall,target");
        return "waits";
    }
    if (change->entry->key.sort == SERIES_CALL)
        return "origins";
    next_question_set_text(params, "function", function);
    return *function ? "callers" : "top";
}

/* It keeps the caller's own selectors, and narrows them to the change. */
static void set_next(json_t *out, const struct change *change, const json_t *params)
{
    const char *comm = json_get_string(out, "comm");
    AUTO_JSON json_t *narrowed = json_deep_copy(params);

    json_object_del(narrowed, "kind");
    json_object_update_new(
        narrowed, json_pack("{s:f, s:f}", "since", floor((double)change->span.since_ms / MS_PER_S),
                            "until", ceil((double)change->span.until_ms / MS_PER_S)));
    if (*comm)
        json_object_set_new(narrowed, "comm", json_pack("[s]", comm));
    next_question_write(out, choose_question(change, json_get_string(out, "function"), narrowed),
                        narrowed);
}

static void put_if_any(struct buffer *text, const char *before, const json_t *change,
                       const char *key)
{
    const char *value = json_get_string(change, key);

    if (*value && strcmp(value, json_get_string(change, "function")) != 0)
        buffer_printf(text, "%s%s", before, value);
}

static void set_summary(json_t *out, const struct change *change)
{
    const char *function = json_get_string(out, "function");
    bool is_cpu = change->cause == CAUSE_CPU;
    AUTO_BUFFER struct buffer text = {0};

    buffer_printf(&text, is_cpu ? "CPU" : "%s waits", cause_name(change->cause));
    buffer_printf(&text, "%s%s %s from %.2f to %.2f %s", *function ? " in " : "", function,
                  change->rate > change->usual_rate ? "rose" : "fell", change->usual_rate,
                  change->rate, is_cpu ? "cores" : "threads");
    put_if_any(&text, ", under ", out, "under");
    put_if_any(&text, ", mostly in ", out, "leaf");
    put_if_any(&text, ", called by ", out, "caller");
    put_if_any(&text, ", on ", out, "target");
    json_object_set_new(out, "summary", json_string(buffer_string(&text)));
}

static json_t *write_change(const struct change *change, struct function_series *all_series,
                            const struct evidence *evidence)
{
    json_t *out = json_pack(
        "{s:f, s:f, s:s, s:s, s:s, s:s, s:f, s:f, s:o}", "since",
        (double)change->span.since_ms / MS_PER_S, "until", (double)change->span.until_ms / MS_PER_S,
        "comm", function_series_name(all_series, change->entry->key.comm), "kind",
        kind_infos[change->kind].name, "cause", cause_name(change->cause), "function",
        function_series_name(all_series, change->entry->key.function), "base_cores",
        change->usual_rate, "cores", change->rate, "outside",
        write_outside(all_series->sources[change->kind].answer, change->span));

    set_particulars(out, change, all_series);
    set_summary(out, change);
    set_next(out, change, evidence->request->params);

    int64_t start_ms = event_history_start_ms(
        &evidence->events, (uint32_t)json_get_number(out, "pid"), change->span.until_ms);
    if (start_ms > change->span.since_ms)
        json_object_set_new(out, "since", json_real((double)start_ms / MS_PER_S));
    return out;
}

static void write_changes(struct function_series *all_series, const change_list *changes,
                          const struct evidence *evidence, json_t *reply)
{
    const struct report_request *request = evidence->request;
    uint32_t news = 0;

    array_each (change, changes)
        news += change->changepoint.is_news;

    struct report_list list = report_list_begin(reply, "changes", request->params, news);
    array_each (change, changes) {
        if (change->changepoint.is_news && json_array_size(list.rows) < list.count)
            report_list_add(&list, write_change(change, all_series, evidence));
    }
    if (all_series->steps.count == 1)
        envelope_warn(
            reply, "no_base",
            "that time is all in one bucket, so there is nothing to compare it with" FOR_TERMINAL
            ": choose an earlier --since, or ask again later");
    else if (all_series->steps.count &&
             function_series_step(all_series, 0)->span.until_ms > request->selector.window.since_ms)
        envelope_warn(reply, "nothing_before",
                      "nothing was recorded just before the window, so only changes within it can "
                      "show" FOR_TERMINAL
                      ": profctl diff --base-since compares it with an earlier time");
}

/* Steps divide what was recorded, which may be a small part of the window. */
static struct error *choose_needs(const struct report_request *request, struct needs *needs)
{
    struct span window = request->selector.window, stored;

    TRY(store_read_span(request->sources->store, &stored));
    window.since_ms =
        MIN(MAX(window.since_ms, stored.since_ms ?: window.until_ms), window.until_ms);
    if (!request->sources->recorder)
        window.until_ms = MAX(MIN(window.until_ms, stored.until_ms), window.since_ms);
    *needs = (struct needs){.detail = DETAIL_LINES,
                            .only_sums = window.until_ms - window.since_ms > LONGEST_UNPOOLED_MS,
                            .step_ms = series_step_ms(window, STEPS),
                            .compares = true};
    return NULL;
}

static struct error *run_why(const struct report_request *request, json_t **reply)
{
    struct span window = request->selector.window;
    int64_t base_ms = MAX(window.until_ms - window.since_ms, LEAST_BASE_MS);
    struct span both = {MAX(window.since_ms - base_ms, 0), window.until_ms};
    CLEANUP(series_deinit) struct series series = {0};
    CLEANUP(answer_deinit) struct answer asked = {0};
    struct needs needs;

    if (!kind_is_time(request->selector.kind))
        return error_create(ERROR_INVALID, "why is about CPU time and waits (leave out --kind)");
    TRY(choose_needs(request, &needs));
    TRY(series_query(&series, request, both, needs));

    struct selector selector = request->selector;
    selector.kind = series_main(&series, request)->kind;
    TRY(query_run(request->sources, &selector, request->rights,
                  (struct needs){DETAIL_RECORDED, .only_sums = true, .without_stacks = true},
                  &asked));

    AUTO_JSON json_t *object = envelope_create(&asked);
    CLEANUP(function_series_deinit) struct function_series all_series;
    CLEANUP(evidence_deinit) struct evidence evidence = {0};
    AUTO_ARRAY change_list changes = {0};

    function_series_init(&all_series, &series, needs.step_ms);
    changes_find(&all_series, window.since_ms, &changes);
    TRY(evidence_gather(&evidence, request, &series, needs));
    TRY(incidents_write(&evidence, &all_series, &changes, object));
    write_changes(&all_series, &changes, &evidence, object);
    /* A service that is entirely stuck has no CPU samples, and its waits are the answer. */
    if (evidence.answers[PROFILE_WALL]->selected.samples)
        envelope_drop_warning(object, "no_samples");
    json_object_set_new(object, "outside", write_outside(series_main(&series, request), window));
    TRY(series_write_moments(request, &asked.coverage, object));
    *reply = TAKE(object);
    return NULL;
}

const struct report report_why = {.run = run_why, .is_of_one_host = true};
