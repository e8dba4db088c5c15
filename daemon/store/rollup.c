#include "store/rollup.h"

#include "profile/fold.h"
#include "profile/unpacker.h"
#include "store/insert.h"
#include "store/select.h"

#define ALL_TIME ((struct span){INT64_MIN, INT64_MAX})

struct child {
    int64_t id, run;
    struct span span;
    int64_t last_bucket, recorded_ms;
    uint64_t bytes;
    bool is_folded;
};

typedef ARRAY(struct child) child_list;

struct rollup {
    unsigned level;
    child_list children;
    size_t merged;
    size_t memory_bytes; /* it ends early rather than take more */

    struct dictionary dictionary;
    struct bucket bucket;
    struct unpacker unpacker;
    bool is_damaged;
};

void rollup_abandon(struct rollup *rollup)
{
    if (!rollup)
        return;
    array_deinit(&rollup->children);
    unpacker_deinit(&rollup->unpacker);
    bucket_deinit(&rollup->bucket);
    dictionary_deinit(&rollup->dictionary);
    free(rollup);
}

static bool carries_on(const child_list *group, const struct child *next, int64_t span_ms)
{
    const struct child *last = &group->at[group->count - 1];

    return next->run == last->run && next->span.since_ms == last->span.until_ms &&
           next->span.since_ms / span_ms == last->span.since_ms / span_ms;
}

/* Lists the oldest dictionaries of the level below that belong together, if no more can join them.
 * The latest fine dictionary may still be growing. */
static bool find_due(struct sql *sql, struct store_limits limits, unsigned level, child_list *group)
{
    int64_t span_ms = limits_level_span_ms(level);
    sqlite3_stmt *row =
        sql_query(sql,
                  "SELECT id, run, since_ms, until_ms, last_bucket, recorded_ms, bytes, folded"
                  " FROM dictionaries WHERE parent IS NULL AND level = ? ORDER BY last_bucket",
                  SQL_INT(level - 1));
    uint64_t bytes = 0;
    bool is_closed = false;

    group->count = 0;
    while (sql_next(sql, row)) {
        struct child child = {sqlite3_column_int64(row, 0),
                              sqlite3_column_int64(row, 1),
                              {sqlite3_column_int64(row, 2), sqlite3_column_int64(row, 3)},
                              sqlite3_column_int64(row, 4),
                              sqlite3_column_int64(row, 5),
                              (uint64_t)sqlite3_column_int64(row, 6),
                              sqlite3_column_int64(row, 7)};

        bytes += child.bytes;
        is_closed |= group->count && (bytes > limits_largest_piece_bytes(limits) ||
                                      !carries_on(group, &child, span_ms));
        if (!is_closed)
            array_push(group, child);
    }

    struct span last = group->count ? group->at[group->count - 1].span : (struct span){0};
    return !sql->error &&
           (is_closed || (level > 1 && last.since_ms / span_ms != last.until_ms / span_ms));
}

static struct rollup *start_next(struct sql *sql, struct store_limits limits)
{
    AUTO_ARRAY child_list group = {0};

    for (unsigned level = 1;
         level < LEVEL_COUNT && limits_level_span_ms(level) <= limits_longest_span_ms(limits);
         level++) {
        if (!find_due(sql, limits, level, &group))
            continue;

        struct rollup *rollup = memory_new(struct rollup);
        size_t cpus =
            (size_t)sql_run(sql, "SELECT cpus FROM runs WHERE id = ?", SQL_INT(group.at->run));
        *rollup = (struct rollup){level, group, .memory_bytes = MIN(4 + 2 * cpus, 48) * MIB};
        group.at = NULL;
        dictionary_init(&rollup->dictionary);
        bucket_init(&rollup->bucket, ALL_TIME);
        rollup->unpacker.into = &rollup->dictionary;
        return rollup;
    }
    return NULL;
}

static struct error *add_bucket(void *self, const struct packed_bucket *packed, bool in_window)
{
    struct rollup *rollup = self;

    unpacker_advance(&rollup->unpacker, packed);
    rollup->is_damaged |= !unpacker_add_to(&rollup->unpacker, packed, &rollup->bucket);
    return NULL;
}

static void merge_next_child(struct sql *sql, struct rollup *rollup)
{
    struct selection selection = {ALL_TIME, ALL_KINDS, INT64_MAX, {add_bucket, rollup}};

    select_dictionary(sql, &selection, rollup->children.at[rollup->merged++].id);
    unpacker_deinit(&rollup->unpacker);
    if (dictionary_size_bytes(&rollup->dictionary) + bucket_size_bytes(&rollup->bucket) >
        rollup->memory_bytes)
        rollup->children.count = rollup->merged;
}

/* A copy of a single roll-up would gain nothing. */
static void promote(struct sql *sql, const struct rollup *rollup)
{
    const struct child *only = rollup->children.at;

    sql_run(sql, "UPDATE dictionaries SET level = ? WHERE id = ?", SQL_INT(rollup->level),
            SQL_INT(only->id));
    sql_run(sql,
            "UPDATE pins SET level = ?1 WHERE level = ?1 - 1 AND since_ms < ?2 AND until_ms > ?3",
            SQL_INT(rollup->level), SQL_INT(only->span.until_ms), SQL_INT(only->span.since_ms));
}

static struct packed_bucket *fold_and_pack(const struct rollup *rollup, struct store_limits limits,
                                           struct span span, bool *is_folded)
{
    size_t budget = MIN((size_t)12000 * (rollup->level + 1), limits.max_size_bytes / (2 * KIB));
    CLEANUP(dictionary_deinit) struct dictionary dictionary;
    CLEANUP(bucket_deinit) struct bucket bucket;
    CLEANUP(merge_deinit) struct merge merge = MERGE_BETWEEN(&rollup->dictionary, &dictionary);

    dictionary_init(&dictionary);
    bucket_init(&bucket, span);

    struct pack_mark mark = pack_mark_of(&dictionary);
    *is_folded = fold_bucket(&rollup->bucket, &merge, budget, &bucket);
    return pack_bucket(&bucket, &dictionary, mark);
}

static void insert_rollup(struct sql *sql, const struct rollup *rollup, struct store_limits limits)
{
    const struct child *first = rollup->children.at, *last = first + rollup->children.count - 1;
    bool is_folded;
    struct packed_bucket *packed = fold_and_pack(
        rollup, limits, (struct span){first->span.since_ms, last->span.until_ms}, &is_folded);

    packed->run = first->run;
    packed->id = packed->dictionary = sql_run(sql, "SELECT min(min(id), 0) - 1 FROM dictionaries");
    insert_bucket(sql, packed);
    array_each (child, &rollup->children) {
        is_folded |= child->is_folded;
        sql_run(sql, "UPDATE dictionaries SET parent = ? WHERE id = ?", SQL_INT(packed->id),
                SQL_INT(child->id));
    }
    sql_run(sql,
            "UPDATE dictionaries SET level = ?, last_bucket = ?, recorded_ms = ?, folded = ?,"
            " thinned = 0, parent = NULL WHERE id = ?",
            SQL_INT(rollup->level), SQL_INT(last->last_bucket), SQL_INT(last->recorded_ms),
            SQL_INT(is_folded), SQL_INT(packed->id));
    packed_bucket_release(packed);
}

/* One may have expired since the work began. */
static bool has_its_children(struct sql *sql, const struct rollup *rollup)
{
    array_each (child, &rollup->children) {
        if (!sql_run(sql, "SELECT 1 FROM dictionaries WHERE id = ?", SQL_INT(child->id)))
            return false;
    }
    return true;
}

static void finish(struct sql *sql, const struct rollup *rollup, struct store_limits limits)
{
    sql_script(sql, "BEGIN IMMEDIATE");
    /* In a roll-up, what is damaged would pass for idleness instead of a gap. */
    if (rollup->is_damaged)
        sql_run(sql, "UPDATE dictionaries SET parent = 0 WHERE id = ?",
                SQL_INT(rollup->children.at[rollup->merged - 1].id));
    else if (rollup->level > 1 && rollup->children.count == 1)
        promote(sql, rollup);
    else if (has_its_children(sql, rollup))
        insert_rollup(sql, rollup, limits);
    sql_script(sql, "COMMIT");
}

bool rollup_step(struct sql *sql, struct store_limits limits, struct rollup **under_way)
{
    struct rollup *rollup = *under_way = *under_way ?: start_next(sql, limits);

    if (!rollup)
        return false;

    bool is_ready = rollup->merged == rollup->children.count || rollup->is_damaged ||
                    (rollup->level > 1 && rollup->children.count == 1);
    if (is_ready)
        finish(sql, rollup, limits);
    else
        merge_next_child(sql, rollup);
    if (is_ready || sql->error)
        rollup_abandon(TAKE(*under_way));
    return true;
}
