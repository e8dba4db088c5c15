/* What changed, and when? It looks within the window, and at as long a time before it. */
#include <math.h>
#include <sys/param.h>

#include "protocol/shell_words.h"
#include "report/changes.h"
#include "report/envelope.h"
#include "report/marks.h"
#include "report/own_code.h"
#include "report/series.h"

enum {
    STEPS = 60
};

/* The kernel counts these exactly, so only their size matters. */
#define NOTABLE_OUTSIDE_CHANGE 0.05
#define NOTABLE_OUTSIDE_RATIO 1.5

static const struct outside_cause {
    const char *name;
    enum counter counter;
    bool needs_pressure, needs_waits;
} outside_causes[] = {
    {"steal", COUNTER_STEAL_NS},
    {"throttling", COUNTER_THROTTLED_NS, .needs_waits = true},
    {"runqueue", COUNTER_RUNQUEUE_NS, .needs_waits = true},
    {"interrupts", COUNTER_INTERRUPT_NS},
    {"cpu_pressure", COUNTER_CPU_PRESSURE_NS, true},
    {"io_pressure", COUNTER_IO_PRESSURE_NS, true},
    {"memory_pressure", COUNTER_MEMORY_PRESSURE_NS, true},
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
            times_ns[is_inside] += cause->needs_pressure
                                       ? (double)slice->counters[COUNTER_PRESSURE_KNOWN_NS]
                                   : cause->needs_waits ? (double)slice->counters[COUNTER_PASSES_NS]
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

static bool is_part_of(const struct change *change, const struct row *row)
{
    const struct dictionary *dictionary = &change->answer->dictionary;
    const uint32_t *label = dictionary_labels(dictionary, row->key.labels)->of;
    uint32_t id = row->key.stack;

    if (label[LABEL_COMM] != change->comm || label[LABEL_CAUSE] != change->cause)
        return false;
    if (change->cause != CAUSE_CPU)
        return changes_wait_name(dictionary, row->key.labels) == change->function;
    while (id && change->function && dictionary_leaf(dictionary, id)->name != change->function)
        id = dictionary_stack(dictionary, id)->caller;
    return id;
}

/* Of a rise, from the time when it was high, and of a fall likewise. */
static void set_particulars(json_t *out, const struct change *change)
{
    enum {
        PID,
        FUNCTION,
        TARGET,
        VOTES
    };
    const struct dictionary *dictionary = &change->answer->dictionary;
    bool is_wait = change->cause != CAUSE_CPU;
    struct vote votes[VOTES];

    for (int i = 0; i < VOTES; i++)
        votes[i] = (struct vote){TABLE_BY_KEY(struct ballot)};
    array_each (slice, &change->answer->slices) {
        if (span_overlaps(slice->span, change->span) != (change->rate > change->usual_rate))
            continue;
        profile_each (row, &slice->profile) {
            const uint32_t *label = dictionary_labels(dictionary, row->key.labels)->of;

            if (!is_part_of(change, row))
                continue;

            uint32_t stack = is_wait
                                 ? own_code_of(dictionary, row->key.stack,
                                               dictionary_string(dictionary, label[LABEL_SYSCALL]))
                                 : row->key.stack;
            vote_for(&votes[PID], dictionary_pid(dictionary, row->key.labels), row->amount.weight);
            vote_for(&votes[FUNCTION], dictionary_leaf(dictionary, stack)->name,
                     row->amount.weight);
            vote_for(&votes[TARGET], label[LABEL_TARGET], row->amount.weight);
        }
    }
    if (2 * votes[PID].leader_weight > votes[PID].all_weight && votes[PID].leader != TASK_POOLED)
        json_set_count(out, "pid", votes[PID].leader);
    json_object_set_new(out, is_wait ? "caller" : "leaf",
                        report_string(change->answer, votes[FUNCTION].leader));
    if (votes[TARGET].leader)
        json_object_set_new(out, "target", report_string(change->answer, votes[TARGET].leader));
    for (int i = 0; i < VOTES; i++)
        table_clear(&votes[i].ballots);
}

/* It keeps the caller's own selectors, and narrows them to the change. */
static json_t *write_next_command(const struct change *change, const json_t *params)
{
    const char *function = dictionary_string(&change->answer->dictionary, change->function);
    AUTO_JSON json_t *narrowed = json_deep_copy(params);
    AUTO_BUFFER struct buffer command = {0};

    json_object_del(narrowed, "kind");
    json_object_update_new(narrowed,
                           json_pack("{s:f, s:f, s:[o]}", "since",
                                     floor((double)change->span.since_ms / MS_PER_S), "until",
                                     ceil((double)change->span.until_ms / MS_PER_S), "comm",
                                     report_string(change->answer, change->comm)));
    if (change->rate < change->usual_rate) {
        buffer_printf(&command, "profctl diff%s", change->cause == CAUSE_CPU ? "" : " --kind wall");
    } else if (change->cause != CAUSE_CPU) {
        buffer_printf(&command, "profctl waits --by cause,syscall,target");
    } else {
        buffer_printf(&command, *function ? "profctl callers" : "profctl top");
        if (*function)
            shell_words_put(&command, function);
    }

    AUTO_FREE char *selectors = shell_words_for_selectors(narrowed);
    return json_sprintf("%s %s", buffer_string(&command), selectors);
}

static json_t *write_change(const struct change *change, const struct inquiry *inquiry)
{
    const struct answer *answer = change->answer;
    json_t *out = json_pack(
        "{s:f, s:f, s:o, s:s, s:s, s:o, s:f, s:f, s:o, s:o}", "since",
        (double)change->span.since_ms / MS_PER_S, "until", (double)change->span.until_ms / MS_PER_S,
        "comm", report_string(answer, change->comm), "kind", kind_name(answer->kind), "cause",
        cause_name(change->cause), "function", report_string(answer, change->function),
        "base_cores", change->usual_rate, "cores", change->rate, "outside",
        write_outside(answer, change->span), "next", write_next_command(change, inquiry->params));

    if (change->under)
        json_object_set_new(out, "under", report_string(answer, change->under));
    set_particulars(out, change);
    return out;
}

static struct error *run_why(const struct inquiry *inquiry, json_t **reply)
{
    struct span window = inquiry->selector.window;
    struct span both = {MAX(2 * window.since_ms - window.until_ms, 0), window.until_ms};
    struct needs needs = {DETAIL_LINES, true, series_step_ms(window, STEPS), .compares = true};
    CLEANUP(series_deinit) struct series series = {0};
    CLEANUP(answer_deinit) struct answer asked = {0};
    AUTO_ARRAY change_list changes = {0};

    if (!kind_is_time(inquiry->selector.kind))
        return error_create(ERROR_INVALID, "why is about CPU time and waits (leave out --kind)");
    TRY(series_query(&series, inquiry, both, needs));
    changes_find(&series.cpu, window.since_ms, &changes);
    changes_find(&series.wall, window.since_ms, &changes);
    changes_condense(&changes);

    struct selector selector = inquiry->selector;
    selector.kind = series_main(&series, inquiry)->kind;
    TRY(query_run(inquiry->sources, &selector, inquiry->rights,
                  (struct needs){DETAIL_RECORDED, .only_sums = true}, &asked));

    AUTO_JSON json_t *object = envelope_create(&asked);
    uint32_t count = (uint32_t)changes.count;
    json_t *list = report_add_list(object, "changes", inquiry->params, &count);
    for (uint32_t i = 0; i < count; i++)
        json_array_append_new(list, write_change(&changes.at[i], inquiry));
    json_object_set_new(object, "outside", write_outside(series_main(&series, inquiry), window));
    marks_write_restarts(&asked.coverage, object);
    TRY(marks_write(inquiry->sources->store, inquiry->rights, asked.coverage.window, object));
    *reply = TAKE(object);
    return NULL;
}

const struct report report_why = {.run = run_why};
