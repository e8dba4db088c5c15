/* What are threads waiting for? One row for each thing, or for each combination of the fields asked
 * for. */
#include "base/text.h"
#include "protocol/causes.h"
#include "report/common/envelope.h"
#include "report/common/list.h"
#include "report/common/own_code.h"
#include "report/common/shares.h"
#include "report/report.h"
#include "report/waits/coroutines.h"
#include "report/waits/peers.h"

/* Whoever accounts for the most of a row's time, or what that one waits on most. */
struct waiter {
    struct waiter_key {
        uint32_t group, comm, function, target;
    } key;
    uint64_t weight;
};

/* One unbroken wait of one thread. */
struct episode {
    struct {
        uint32_t group, task, tid, number;
    } key;
    uint64_t weight;
};

struct wait_group {
    struct wait_key {
        struct labels labels; /* with pids for tasks */
        uint32_t peer;        /* a string */
        uint32_t function;    /* a string, where the target is not enough to tell things apart */
        uint32_t folded;      /* it is the one row for all idle threads */
    } key;
    struct amount amount;
    uint64_t longest_ns;
    struct waiter main;
};

struct tabulation {
    struct answer *answer;
    bool by[LABEL_COUNT];
    bool by_peer, by_thing, opens_idle;
    struct table groups, commands, waiters, targets, episodes;
};

/* Gives the target itself if it is no connection. */
static uint32_t peer_of(struct dictionary *dictionary, uint32_t target)
{
    AUTO_FREE char *peer = peer_of_target(dictionary_string(dictionary, target));

    return peer ? dictionary_add_string(dictionary, peer) : target;
}

/* Whether only the place in the code tells it from other waits of its cause. */
static bool goes_by_function(const uint32_t *label, bool has_target)
{
    enum cause cause = label[LABEL_CAUSE];

    return label[LABEL_SITE] ||
           (!has_target && cause != CAUSE_CPU && cause != CAUSE_RUNQUEUE && cause != CAUSE_GC);
}

/* An address means something only in its process, and only if it is a lock's. */
static void narrow_to_thing(struct dictionary *dictionary, const uint32_t *label, uint32_t function,
                            struct wait_key *key)
{
    bool is_address = strstr(dictionary_string(dictionary, label[LABEL_TARGET]), " 0x");
    uint32_t target = is_address && label[LABEL_CAUSE] != CAUSE_LOCK ? 0 : label[LABEL_TARGET];

    key->labels.of[LABEL_TASK] = is_address && target ? label[LABEL_TASK] : 0;
    key->labels.of[LABEL_TARGET] = peer_of(dictionary, target);
    key->function = goes_by_function(label, target) ? function : 0;
}

static uint32_t group_of(struct tabulation *state, const struct labels *labels, uint32_t function)
{
    struct dictionary *dictionary = &state->answer->dictionary;
    struct wait_key key = {.folded = labels->of[LABEL_CAUSE] == CAUSE_IDLE && !state->opens_idle};

    for (enum label label = 0; label < LABEL_COUNT; label++)
        key.labels.of[label] = state->by[label] && !key.folded ? labels->of[label] : 0;
    if (state->by_peer && !key.folded && labels->of[LABEL_CAUSE] == CAUSE_NETWORK)
        key.peer = peer_of(dictionary, labels->of[LABEL_TARGET]);
    if (state->by_thing && !key.folded)
        narrow_to_thing(dictionary, labels->of, function, &key);
    key.labels.of[LABEL_TASK] = dictionary_task(dictionary, key.labels.of[LABEL_TASK])->key.pid;
    return table_intern(&state->groups, &key);
}

static uint64_t *weight_of_command(struct tabulation *state, struct waiter_key key)
{
    key.function = 0;
    return &((struct waiter *)table_ensure(&state->commands, &key))->weight;
}

static void add_row(struct tabulation *state, const struct row *row)
{
    const struct dictionary *dictionary = &state->answer->dictionary;
    const struct labels *labels = dictionary_labels(dictionary, row->key.labels);
    const uint32_t *label = labels->of;
    uint32_t own = own_code_of(dictionary, row->key.stack,
                               dictionary_string(dictionary, label[LABEL_SYSCALL]));
    uint32_t function = dictionary_leaf(dictionary, own)->name,
             id = group_of(state, labels, function);
    struct wait_group *group = table_at(&state->groups, id);

    amount_add(&group->amount, row->amount);
    if (group->key.folded)
        return;

    struct waiter_key key = {id, label[LABEL_COMM], function};
    ((struct waiter *)table_ensure(&state->waiters, &key))->weight += row->amount.weight;
    *weight_of_command(state, key) += row->amount.weight;
    key.target = label[LABEL_TARGET];
    ((struct waiter *)table_ensure(&state->targets, &key))->weight += row->amount.weight;

    if (label[LABEL_EPISODE]) {
        struct episode wanted = {.key = {.group = id,
                                         .task = label[LABEL_TASK],
                                         .tid = label[LABEL_TID],
                                         .number = label[LABEL_EPISODE]}};
        struct episode *episode = table_ensure(&state->episodes, &wanted.key);

        episode->weight += row->amount.weight;
        if (episode->weight > group->longest_ns)
            group->longest_ns = episode->weight;
    }
}

/* Within a command, time without a stack says nothing of where, however much it is. */
static void find_main_waiters(struct tabulation *state)
{
    table_each (const struct waiter, waiter, &state->waiters) {
        struct waiter *main =
            &((struct wait_group *)table_at(&state->groups, waiter->key.group))->main;
        uint64_t its = *weight_of_command(state, waiter->key);

        if (!main->weight || (COMPARE(its, *weight_of_command(state, main->key))
                                  ?: COMPARE(waiter->key.function != 0, main->key.function != 0)
                                  ?: COMPARE(waiter->weight, main->weight)) > 0)
            *main = *waiter;
    }
}

static int lightest_first(const void *left, const void *right, void *unused)
{
    return COMPARE(((const struct waiter *)left)->weight, ((const struct waiter *)right)->weight);
}

static void find_main_targets(struct tabulation *state)
{
    table_sort(&state->targets, lightest_first, NULL);
    table_each (const struct waiter, target, &state->targets) {
        struct waiter_key *main =
            &((struct wait_group *)table_at(&state->groups, target->key.group))->main.key;

        if (main->comm == target->key.comm && main->function == target->key.function)
            main->target = target->key.target;
    }
}

static int heaviest_first_and_idle_last(const void *left, const void *right, void *unused)
{
    const struct wait_group *a = left, *b = right;

    return COMPARE(a->key.folded, b->key.folded) ?: COMPARE(b->amount.weight, a->amount.weight) ?: memcmp(&a->key, &b->key, sizeof a->key);
}

static json_t *write_field(const struct answer *answer, enum label label, uint32_t value)
{
    if (label_infos[label].type == LABEL_IS_CAUSE)
        return json_string(cause_name(value));
    if (label_infos[label].type == LABEL_IS_YES_NO)
        return value == LABEL_UNKNOWN ? json_null() : json_boolean(value);
    return label_infos[label].type == LABEL_IS_STRING ? report_string(answer, value)
                                                      : json_integer(value);
}

static json_t *write_row(const struct tabulation *state, const struct wait_group *group)
{
    const struct answer *answer = state->answer;
    int64_t recorded_ns = answer->recorded_ns;
    json_t *row = json_object();

    for (enum label label = 0; label < LABEL_COUNT; label++) {
        if (state->by[label])
            json_object_set_new(row, label_infos[label].name,
                                write_field(answer, label, group->key.labels.of[label]));
    }
    if (state->by_peer)
        json_object_set_new(row, "peer", report_string(answer, group->key.peer));
    report_set_amount(row, answer, "", group->amount);
    json_object_set_new(
        row, "threads",
        json_real(recorded_ns ? answer_weight(answer, group->amount.weight) / (double)recorded_ns
                              : 0));
    json_set_seconds(row, "longest_seconds", group->longest_ns * answer->weight_unit);
    if (group->key.folded) {
        json_object_update_new(
            row, json_pack("{s:s, s:b}", "cause", cause_name(CAUSE_IDLE), "folded", true));
        return row;
    }
    json_object_set_new(row, "mostly",
                        json_pack("{s:o, s:o, s:o, s:f}", "comm",
                                  report_string(answer, group->main.key.comm), "function",
                                  report_string(answer, group->main.key.function), "target",
                                  report_string(answer, group->main.key.target), "share",
                                  share_of_count(group->main.weight, group->amount.weight)));
    return row;
}

/* Sets `by` in the reply too, in the order that was asked for. */
static void choose_fields(struct tabulation *state, const json_t *params, json_t *reply)
{
    json_t *by = json_incref(json_object_get(params, "by")), *name;
    size_t index;

    state->by_thing = !by && !state->opens_idle;
    by = by ?: json_pack("[s, s, s]", "cause", "comm", state->opens_idle ? "syscall" : "target");
    json_array_foreach (by, index, name) {
        enum label label;

        if (label_find(json_string_value(name), &label))
            state->by[label] = true;
        else
            state->by_peer = true;
    }
    json_object_set_new(reply, "by", by);
}

static json_t *write_outside(const uint64_t *values)
{
    json_t *outside = json_object(), *pressure = json_object();

    json_set_seconds(outside, "runqueue_seconds", values[COUNTER_RUNQUEUE_NS]);
    json_set_seconds(outside, "steal_seconds", values[COUNTER_STEAL_NS]);
    json_set_seconds(outside, "throttled_seconds", values[COUNTER_THROTTLED_NS]);
    json_set_seconds(pressure, "seconds", values[COUNTER_PRESSURE_KNOWN_NS]);
    json_set_seconds(pressure, "cpu_seconds", values[COUNTER_CPU_PRESSURE_NS]);
    json_set_seconds(pressure, "io_seconds", values[COUNTER_IO_PRESSURE_NS]);
    json_set_seconds(pressure, "memory_seconds", values[COUNTER_MEMORY_PRESSURE_NS]);
    json_object_set(outside, "pressure",
                    values[COUNTER_PRESSURE_KNOWN_NS] ? pressure : json_null());
    json_decref(pressure);
    return outside;
}

static void write_waits(struct answer *answer, const json_t *params, json_t *reply)
{
    struct tabulation state = {.answer = answer,
                               .opens_idle = json_get_bool(params, "idle"),
                               .groups = TABLE_BY_KEY(struct wait_group),
                               .waiters = TABLE_BY_KEY(struct waiter),
                               .commands = TABLE_BY_KEY(struct waiter),
                               .targets = TABLE_BY_KEY(struct waiter),
                               .episodes = TABLE_BY_KEY(struct episode)};

    choose_fields(&state, params, reply);
    profile_each (row, &answer->profile)
        add_row(&state, row);
    find_main_waiters(&state);
    find_main_targets(&state);
    table_sort(&state.groups, heaviest_first_and_idle_last, NULL);

    struct report_list list = report_list_begin(reply, "rows", params, state.groups.count);
    for (uint32_t i = 0; i < list.count; i++) {
        const struct wait_group *last = table_at(&state.groups, state.groups.count - 1);
        bool is_idle_row =
            i > 0 && i == list.count - 1 && last->key.folded; /* it outlasts the limit */

        report_list_add(&list, write_row(&state, is_idle_row ? last : table_at(&state.groups, i)));
    }
    json_object_set_new(reply, "outside", write_outside(answer->counters));
    table_clear(&state.groups);
    table_clear(&state.commands);
    table_clear(&state.waiters);
    table_clear(&state.targets);
    table_clear(&state.episodes);
}

static bool has_network_waits(const struct dictionary *dictionary)
{
    for (uint32_t id = 1; id < dictionary->labels.count; id++) {
        if (dictionary_labels(dictionary, id)->of[LABEL_CAUSE] == CAUSE_NETWORK)
            return true;
    }
    return false;
}

static struct error *run(const struct report_request *request, json_t **reply)
{
    CLEANUP(answer_deinit) struct answer answer = {0};

    TRY(query_run(request->sources, &request->selector, request->rights,
                  (struct needs){.detail = DETAIL_LINES}, &answer));
    *reply = envelope_create(&answer);
    write_waits(&answer, request->params, *reply);
    if (!request->selector.fleet && has_network_waits(&answer.dictionary))
        TRY(peers_name_processes(request, answer.coverage.window, json_object_get(*reply, "rows")));
    return coroutines_write(request, &answer, *reply);
}

const struct report report_waits = {.run = run, .kind = "wall"};
