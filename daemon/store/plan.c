#include "store/plan.h"

#include "base/table.h"
#include "store/limits.h"

struct node {
    int64_t key; /* the dictionary */
    int64_t parent;
    struct span span;
    unsigned level;
    uint64_t bytes;
    bool is_folded, is_too_new, is_avoided;
    int64_t children_ms; /* how much of the window they cover */
};

static int64_t overlap_ms(struct span a, struct span b)
{
    return MIN(a.until_ms, b.until_ms) - MAX(a.since_ms, b.since_ms);
}

bool plan_avoids(struct plan_options options, int64_t dictionary)
{
    for (size_t i = 0; options.damaged && i < options.damaged->count; i++) {
        if (options.damaged->at[i] == dictionary)
            return true;
    }
    return false;
}

/* Children come before their parents. */
static void load_nodes(struct sql *sql, struct plan_options options, int64_t before_id,
                       struct table *nodes)
{
    struct span window = options.window;
    sqlite3_stmt *row =
        sql_query(sql,
                  "SELECT id, parent, since_ms, until_ms, level, bytes, folded, last_bucket"
                  " FROM dictionaries WHERE since_ms < ? AND until_ms > ? AND id < ?"
                  " AND level >= 0 ORDER BY last_bucket, level",
                  SQL_INT(window.until_ms), SQL_INT(window.since_ms), SQL_INT(before_id));

    while (sql_next(sql, row)) {
        struct node node = {
            .key = sqlite3_column_int64(row, 0),
            .parent = sqlite3_column_int64(row, 1),
            .span = {sqlite3_column_int64(row, 2), sqlite3_column_int64(row, 3)},
            .level = (unsigned)sqlite3_column_int64(row, 4),
            .bytes = (uint64_t)sqlite3_column_int64(row, 5),
            .is_folded = sqlite3_column_int64(row, 6),
        };

        node.is_too_new = node.level > 0 && sqlite3_column_int64(row, 7) >= before_id;
        table_append(nodes, &node);
    }
    for (uint32_t i = 0; i < nodes->count; i++) {
        struct node *child = table_at(nodes, i), *parent = table_find(nodes, &child->parent);

        child->is_avoided = plan_avoids(options, child->key) &&
                            (child->children_ms || (parent && !plan_avoids(options, parent->key)));
        if (parent)
            parent->children_ms +=
                child->is_avoided ? child->children_ms : overlap_ms(child->span, window);
    }
}

static bool is_usable(const struct node *node, struct plan_options options, unsigned max_level)
{
    struct span span = node->span;

    if (node->is_too_new || node->is_avoided)
        return false;
    if (node->level == 0 || node->children_ms < overlap_ms(span, options.window))
        return true;

    int64_t slack_ms = max_level > 0 ? options.slack_ms : 0;
    return options.window.since_ms <= span.since_ms + slack_ms &&
           span.until_ms - slack_ms <= options.window.until_ms &&
           (!options.step_ms ||
            span.since_ms / options.step_ms == (span.until_ms - 1) / options.step_ms) &&
           (node->level <= max_level || !node->is_folded);
}

static uint64_t choose(struct table *nodes, struct plan_options options, unsigned max_level,
                       plan *chosen)
{
    uint64_t bytes = 0;

    chosen->count = 0;
    for (uint32_t i = 0; i < nodes->count; i++) {
        const struct node *node = table_at(nodes, i), *above = node;
        bool is_covered = false;

        for (int hops = 0; hops < LEVEL_COUNT && (above = table_find(nodes, &above->parent));
             hops++)
            is_covered |= is_usable(above, options, max_level);
        if (!is_covered && is_usable(node, options, max_level)) {
            array_push(chosen, (struct planned){node->key, node->level, node->bytes});
            bytes += node->bytes;
        }
    }
    return bytes;
}

void plan_make(struct sql *sql, struct plan_options options, int64_t before_id, plan *chosen)
{
    AUTO_TABLE struct table nodes = TABLE_BY_KEY(struct node);

    load_nodes(sql, options, before_id, &nodes);
    for (unsigned max_level = 0; max_level < LEVEL_COUNT; max_level++) {
        if (choose(&nodes, options, max_level, chosen) <= options.budget_bytes)
            return;
    }
}
