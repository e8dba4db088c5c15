/* Which functions? Or lines, objects, commands, threads or cgroups. */
#include "report/report.h"

struct grouping {
    const char *name;
    bool by_function, by_line; /* what else than the object tells frames apart */
    enum label label;          /* LABEL_TASK if it groups frames */
};

static const struct grouping groupings[] = {
    {"function", .by_function = true},
    {"line", .by_function = true, .by_line = true},
    {"object"},
    {"comm", .label = LABEL_COMM},
    {"thread", .label = LABEL_THREAD},
    {"cgroup", .label = LABEL_CGROUP},
};

struct group {
    struct group_key {
        uint32_t name, file, line;
        uint32_t object; /* in `objects`: builds of one file count as one */
    } key;
    struct amount self, total;
    uint32_t counted_for; /* the last stack added to `total`, so that recursion counts once */
};

struct tabulation {
    const struct answer *answer;
    const struct grouping *grouping;
    struct table groups;
    struct pool objects;
};

static uint32_t group_of_frame(struct tabulation *state, const struct frame *frame)
{
    const struct dictionary *dictionary = &state->answer->dictionary;
    const struct grouping *grouping = state->grouping;
    struct group_key key = {
        .object = pool_intern_string(&state->objects, report_object_name(dictionary, frame->code))};

    if (grouping->by_function)
        key.name = frame->name;
    if (grouping->by_line) {
        key.file = frame->file;
        key.line = frame->line;
    }
    return table_intern(&state->groups, &key);
}

static void tabulate_frames(struct tabulation *state)
{
    const struct dictionary *dictionary = &state->answer->dictionary;
    AUTO_FREE struct amount *by_stack = report_sum_by_stack(state->answer);
    AUTO_FREE uint32_t *group_after =
        memory_alloc(dictionary->frames.count, sizeof(uint32_t)); /* id + 1 */

    for (uint32_t leaf = 1; leaf < dictionary->stacks.count; leaf++) {
        for (uint32_t id = leaf; id && by_stack[leaf].weight;
             id = dictionary_stack(dictionary, id)->caller) {
            uint32_t frame = dictionary_stack(dictionary, id)->frame;

            if (!group_after[frame]) {
                if (!state->grouping->by_function && id != leaf &&
                    dictionary_leaf_kind(dictionary, id) == CODE_CUT)
                    break;
                group_after[frame] = group_of_frame(state, dictionary_frame(dictionary, frame)) + 1;
            }

            struct group *group = table_at(&state->groups, group_after[frame] - 1);
            if (id == leaf)
                amount_add(&group->self, by_stack[leaf]);
            if (group->counted_for != leaf)
                amount_add(&group->total, by_stack[leaf]);
            group->counted_for = leaf;
        }
    }
}

static void tabulate_labels(struct tabulation *state)
{
    profile_each (row, &state->answer->profile) {
        const struct labels *labels =
            dictionary_labels(&state->answer->dictionary, row->key.labels);
        struct group *group = table_ensure(
            &state->groups, &(struct group_key){.name = labels->of[state->grouping->label]});

        amount_add(&group->self, row->amount);
        amount_add(&group->total, row->amount);
    }
}

static int heaviest_first(const void *left, const void *right, void *by_total)
{
    const struct group *a = left, *b = right;
    int self = COMPARE(b->self.weight, a->self.weight),
        total = COMPARE(b->total.weight, a->total.weight);

    return (*(bool *)by_total ? total ?: self : self ?: total) ?: memcmp(&a->key, &b->key, sizeof a->key);
}

static json_t *write_row(const struct tabulation *state, const struct group *group)
{
    const struct grouping *grouping = state->grouping;
    json_t *row = json_object();

    if (grouping->label || grouping->by_function)
        json_object_set_new(row, grouping->label ? grouping->name : "function",
                            report_string(state->answer, group->key.name));
    if (!grouping->label)
        json_object_set_new(row, "object",
                            json_string(pool_at(&state->objects, group->key.object)));
    if (group->key.file) {
        json_object_set_new(row, "file", report_string(state->answer, group->key.file));
        json_set_count(row, "line", group->key.line);
    }
    report_set_amount(row, state->answer, "self_", group->self);
    report_set_amount(row, state->answer, "total_", group->total);
    return row;
}

static void write_top(const struct answer *answer, const json_t *params, json_t *reply)
{
    struct tabulation state = {answer, &groupings[0], TABLE_BY_KEY(struct group)};
    bool by_total = strcmp(json_get_string(params, "sort"), "total") == 0;

    for (size_t i = 0; i < COUNT_OF(groupings); i++) {
        if (strcmp(json_get_string(params, "by"), groupings[i].name) == 0)
            state.grouping = &groupings[i];
    }
    if (state.grouping->label)
        tabulate_labels(&state);
    else
        tabulate_frames(&state);
    table_sort(&state.groups, heaviest_first, &by_total);

    uint32_t count = state.groups.count;
    json_t *rows = report_add_list(reply, "rows", params, &count);
    for (uint32_t i = 0; i < count; i++)
        json_array_append_new(rows, write_row(&state, table_at(&state.groups, i)));
    table_clear(&state.groups);
    pool_clear(&state.objects);
}

const struct report report_top = {write_top, DETAIL_LINES};
