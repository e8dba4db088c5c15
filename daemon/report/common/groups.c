#include "report/common/groups.h"

#include "report/report.h"

/* The tree of stacks, from the root down. */
struct branch {
    uint32_t caller, first_child, next_sibling;
    uint32_t group : 31, is_outermost : 1;
};

static void group_frames(struct groups *groups, bool by_object, uint32_t *group_of)
{
    const struct dictionary *dictionary = &groups->answer->dictionary;
    const struct grouping *grouping = &groups->grouping;
    AUTO_FREE uint32_t *object_of = memory_alloc(dictionary->codes.count, sizeof *object_of);

    for (uint32_t code = 0; code < dictionary->codes.count; code++)
        object_of[code] =
            pool_intern_string(&groups->objects, report_object_name(dictionary, code));
    if (grouping->by_function && !by_object)
        groups->table.key_bytes = offsetof(struct group_key, object);

    for (uint32_t id = 1; id < dictionary->frames.count; id++) {
        const struct frame *frame = dictionary_frame(dictionary, id);
        struct group_key key = {.name = grouping->by_function ? frame->name : 0,
                                .file = grouping->by_line ? frame->file : 0,
                                .line = grouping->by_line ? frame->line : 0,
                                .object = object_of[frame->code]};

        group_of[id] = table_intern(&groups->table, &key);
        ((struct group *)table_at(&groups->table, group_of[id]))->key = key;
    }
}

static struct group *group_at(struct groups *groups, uint32_t id)
{
    return table_at(&groups->table, id);
}

/* Turns each stack's amount into that of all that stand on it, and links those that have any. */
static struct branch *grow_tree(struct groups *groups, const uint32_t *group_of,
                                struct amount *by_stack)
{
    const struct dictionary *dictionary = &groups->answer->dictionary;
    struct branch *tree = memory_alloc(dictionary->stacks.count, sizeof *tree);

    for (uint32_t id = 1; id < dictionary->stacks.count; id++) {
        tree[id].group = group_of[dictionary_stack(dictionary, id)->frame] & INT32_MAX;
        if (by_stack[id].weight || by_stack[id].samples)
            amount_add(&group_at(groups, tree[id].group)->self, by_stack[id]);
    }
    for (uint32_t id = dictionary->stacks.count - 1; id > 0; id--) {
        uint32_t caller = tree[id].caller = dictionary_stack(dictionary, id)->caller;

        if (by_stack[id].weight) {
            amount_add(&by_stack[caller], by_stack[id]);
            tree[id].next_sibling = tree[caller].first_child;
            tree[caller].first_child = id;
        }
    }
    return tree;
}

/* A group's total is that of its outermost frames, which one walk of the tree finds. The walk
 * jumps about, so it touches nothing but the tree. */
static void mark_outermost(struct branch *tree, uint32_t group_count)
{
    AUTO_FREE uint32_t *on_path = memory_alloc(group_count, sizeof *on_path);

    for (uint32_t id = tree[0].first_child; id;) {
        uint32_t next = tree[id].first_child;

        tree[id].is_outermost = on_path[tree[id].group]++ == 0;
        for (; !next && id; id = tree[id].caller) {
            on_path[tree[id].group]--;
            next = tree[id].next_sibling;
        }
        id = next;
    }
}

static void sum_frames(struct groups *groups, bool by_object)
{
    const struct dictionary *dictionary = &groups->answer->dictionary;
    AUTO_FREE uint32_t *group_of = memory_alloc(dictionary->frames.count, sizeof *group_of);
    AUTO_FREE struct amount *by_stack = report_sum_by_stack(groups->answer);

    group_frames(groups, by_object, group_of);

    AUTO_FREE struct branch *tree = grow_tree(groups, group_of, by_stack);
    mark_outermost(tree, groups->table.count);
    for (uint32_t id = 1; id < dictionary->stacks.count; id++) {
        if (tree[id].is_outermost)
            amount_add(&group_at(groups, tree[id].group)->total, by_stack[id]);
    }
}

static void sum_labels(struct groups *groups)
{
    profile_each (row, &groups->answer->profile) {
        const struct labels *labels =
            dictionary_labels(&groups->answer->dictionary, row->key.labels);
        struct group *group = table_ensure(
            &groups->table, &(struct group_key){.name = labels->of[groups->grouping.label]});

        amount_add(&group->self, row->amount);
        amount_add(&group->total, row->amount);
    }
}

/* The mark of a cut is in no object. Frames that a filter left without time are in no row. */
static void drop_empty(struct groups *groups)
{
    struct table all = groups->table;

    groups->table = TABLE_BY_KEY(struct group);
    for (uint32_t i = 0; i < all.count; i++) {
        struct group group = *(struct group *)table_at(&all, i);

        if (!groups->grouping.by_function && !groups->grouping.label &&
            !*(const char *)pool_at(&groups->objects, group.key.object))
            group.total = group.self;
        if (group.total.weight)
            table_append(&groups->table, &group);
    }
    table_clear(&all);
}

static struct grouping grouping_named(const char *by)
{
    struct grouping grouping = {.by_line = strcmp(by, "line") == 0};

    grouping.by_function = !label_find(by, &grouping.label) && strcmp(by, "object") != 0;
    return grouping;
}

struct needs groups_needs(const char *by)
{
    enum label label = grouping_named(by).label;

    return (struct needs){.detail = DETAIL_LINES,
                          .only_sums = true,
                          .labels = label ? LABEL_BIT(label) : NO_LABELS,
                          .without_stacks = label};
}

void groups_init(struct groups *groups, const struct answer *answer, const char *by, bool by_object)
{
    *groups = (struct groups){
        .answer = answer, .grouping = grouping_named(by), .table = TABLE_BY_KEY(struct group)};
    if (groups->grouping.label)
        sum_labels(groups);
    else
        sum_frames(groups, by_object);
    drop_empty(groups);
}

void groups_deinit(struct groups *groups)
{
    table_clear(&groups->table);
    pool_clear(&groups->objects);
}

json_t *groups_write_key(const struct groups *groups, const struct group *group)
{
    const struct grouping *grouping = &groups->grouping;
    json_t *row = json_object();

    if (grouping->label || grouping->by_function)
        json_object_set_new(row, grouping->label ? label_infos[grouping->label].name : "function",
                            report_string(groups->answer, group->key.name));
    if (!grouping->label)
        json_object_set_new(row, "object",
                            json_string(pool_at(&groups->objects, group->key.object)));
    if (group->key.file) {
        json_object_set_new(row, "file", report_string(groups->answer, group->key.file));
        json_set_count(row, "line", group->key.line);
    }
    return row;
}

void groups_put_identity(const struct groups *groups, const struct group *group, struct buffer *out)
{
    const struct dictionary *dictionary = &groups->answer->dictionary;

    if (!groups->grouping.label && !groups->grouping.by_function)
        buffer_put_string(out, pool_at(&groups->objects, group->key.object));
    buffer_put_string(out, dictionary_string(dictionary, group->key.name));
    buffer_put_string(out, dictionary_string(dictionary, group->key.file));
    buffer_put_uleb(out, group->key.line);
}
