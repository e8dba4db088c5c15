/* Who calls it, and what does it call? Each stack that has the function goes whole into two trees.
 * Summed edges would join one caller's way in to another's way out.
 *
 * Where it recurses, callers start from its outermost frame and callees from its innermost, so that
 * each stack counts once. */
#include "report/common/envelope.h"
#include "report/common/list.h"
#include "report/report.h"

/* JSON parsers refuse much deeper nesting. */
enum {
    MAX_TREE_DEPTH = 100
};

struct node {
    struct node_key {
        uint32_t parent, name;
        uint32_t object; /* in `objects`: builds of one file count as one */
    } key;
    uint32_t id, depth;
    uint32_t frame; /* one of those that it stands for */
    struct amount amount;
};

struct trees {
    const struct answer *answer;
    struct table callers, callees; /* the root is the first of each */
    struct pool objects;
    struct amount self;
    uint64_t heaviest; /* of the stacks so far */
};

static void add_path(struct trees *trees, struct table *tree, const uint32_t *frames, size_t count,
                     ptrdiff_t step, struct amount amount)
{
    const struct dictionary *dictionary = &trees->answer->dictionary;
    struct node *node = table_at(tree, 0);

    amount_add(&node->amount, amount);
    /* Several programs may have a function of that name. */
    if (amount.weight >= trees->heaviest) {
        node->frame = *frames;
        trees->heaviest = amount.weight;
    }
    for (size_t i = 1; i < count && node->depth < MAX_TREE_DEPTH; i++) {
        uint32_t frame_id = frames[(ptrdiff_t)i * step], depth = node->depth + 1;
        const struct frame *frame = dictionary_frame(dictionary, frame_id);
        struct node_key key = {
            node->id, frame->name,
            pool_intern_string(&trees->objects, report_object_name(dictionary, frame->code))};

        if (key.name == node->key.name && key.object == node->key.object)
            continue;

        uint32_t id = table_intern(tree, &key);
        node = table_at(tree, id);
        *node = (struct node){
            .key = key, .id = id, .depth = depth, .frame = frame_id, .amount = node->amount};
        amount_add(&node->amount, amount);
    }
}

static void grow(struct trees *trees, const char *function)
{
    const struct dictionary *dictionary = &trees->answer->dictionary;
    AUTO_FREE bool *is_it = filter_find_frames(dictionary, function);
    AUTO_FREE struct amount *by_stack = report_sum_by_stack(trees->answer);
    AUTO_ARRAY id_list frames = {0}; /* leaf first */

    for (uint32_t leaf = 1; leaf < dictionary->stacks.count; leaf++) {
        /* Sorting a tree copies it. */
        if (!memory_budget_allows(table_size_bytes(&trees->callers) / 2 +
                                  table_size_bytes(&trees->callees) / 2))
            return;

        size_t inner = SIZE_MAX, outer = 0;

        frames.count = 0;
        for (uint32_t id = leaf; id && by_stack[leaf].weight;
             id = dictionary_stack(dictionary, id)->caller) {
            uint32_t frame = dictionary_stack(dictionary, id)->frame;

            if (is_it[frame]) {
                outer = frames.count;
                inner = inner == SIZE_MAX ? outer : inner;
            }
            array_push(&frames, frame);
        }
        if (inner == SIZE_MAX)
            continue;
        add_path(trees, &trees->callers, frames.at + outer, frames.count - outer, 1,
                 by_stack[leaf]);
        add_path(trees, &trees->callees, frames.at + inner, inner + 1, -1, by_stack[leaf]);
        if (inner == 0)
            amount_add(&trees->self, by_stack[leaf]);
    }
}

/* A parent weighs at least as much as its child, and is older, so it comes before it. */
static int heaviest_first(const void *left, const void *right, void *unused)
{
    const struct node *a = left, *b = right;

    return COMPARE(b->amount.weight, a->amount.weight) ?: COMPARE(a->id, b->id);
}

static json_t *write_tree(const struct answer *answer, struct table *tree, const json_t *params,
                          json_t *reply)
{
    AUTO_FREE json_t **children = memory_alloc(tree->count, sizeof *children);
    struct report_list list = {.reply = reply, .count = report_limit(params, tree->count)};
    json_t *root = NULL;

    table_sort(tree, heaviest_first, NULL);
    for (uint32_t i = 0; i < list.count; i++) {
        const struct node *node = table_at(tree, i);
        const struct frame *frame = dictionary_frame(&answer->dictionary, node->frame);
        json_t *out = json_pack("{s:o, s:s}", "function", report_string(answer, frame->name),
                                "object", report_object_name(&answer->dictionary, frame->code));

        report_set_amount(out, answer, "", node->amount);
        json_object_set_new(out, "children", children[node->id] = json_array());
        report_list_charge(&list, out, i);
        if (root)
            json_array_append_new(children[node->key.parent], out);
        root = root ?: out;
    }
    json_set_count(root, "nodes", tree->count);
    return root;
}

static void write_callers(const struct answer *answer, const json_t *params, json_t *reply)
{
    const char *function = json_get_string(params, "function");
    struct trees trees = {.answer = answer,
                          .callers = TABLE_BY_KEY(struct node),
                          .callees = TABLE_BY_KEY(struct node)};
    const struct node root = {.key.parent = UINT32_MAX};

    table_append(&trees.callers, &root);
    table_append(&trees.callees, &root);
    grow(&trees, function);

    bool found = ((struct node *)table_at(&trees.callers, 0))->frame;
    json_t *callers = write_tree(answer, &trees.callers, params, reply);
    json_t *callees = write_tree(answer, &trees.callees, params, reply);
    if (!found) {
        json_object_set_new(callers, "function", json_string(function));
        json_object_set_new(callees, "function", json_string(function));
        envelope_warn_of_missing_function(reply, answer, function);
    }
    report_set_amount(callees, answer, "self_", trees.self);
    json_object_set_new(reply, "callers", callers);
    json_object_set_new(reply, "callees", callees);
    table_clear(&trees.callers);
    table_clear(&trees.callees);
    pool_clear(&trees.objects);
}

const struct report report_callers = {
    .write = write_callers, .detail = DETAIL_LINES, .labels = NO_LABELS};
