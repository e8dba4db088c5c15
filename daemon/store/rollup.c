#include "store/rollup.h"

#include "base/log.h"
#include "profile/fold.h"
#include "profile/unpacker.h"
#include "store/insert.h"
#include "store/select.h"

/* In frames and rows, for each level from the fine one on. */
#define WHOLE_STACKS_BUDGET ((size_t)12000)

struct child {
    int64_t id, run;
    struct span span;
    int64_t booted_ms;
    uint64_t bytes;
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
    struct joiner joiner;
    bool is_damaged;
};

void rollup_abandon(struct rollup *rollup)
{
    if (!rollup)
        return;
    array_deinit(&rollup->children);
    unpacker_deinit(&rollup->unpacker);
    joiner_deinit(&rollup->joiner);
    bucket_deinit(&rollup->bucket);
    dictionary_deinit(&rollup->dictionary);
    memory_free(rollup);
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
                  "SELECT id, run, since_ms, until_ms, booted_ms, bytes"
                  " FROM dictionaries WHERE parent IS NULL AND level = ? ORDER BY last_bucket",
                  SQL_INT(level - 1));
    uint64_t bytes = 0;
    bool is_closed = false;

    group->count = 0;
    while (sql_next(sql, row)) {
        struct child child = {.id = sqlite3_column_int64(row, 0),
                              .run = sqlite3_column_int64(row, 1),
                              .span = {sqlite3_column_int64(row, 2), sqlite3_column_int64(row, 3)},
                              .booted_ms = sqlite3_column_int64(row, 4),
                              .bytes = (uint64_t)sqlite3_column_int64(row, 5)};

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
        *rollup = (struct rollup){
            .level = level, .children = group, .memory_bytes = MIN(4 + 2 * cpus, 48) * MIB};
        group.at = NULL;
        dictionary_init(&rollup->dictionary);
        bucket_init(&rollup->bucket, ALL_TIME);
        rollup->unpacker = (struct unpacker){.into = &rollup->dictionary, .takes_pools = true};
        rollup->joiner = JOINER_ASKING(NULL, NULL);
        rollup->unpacker.merge.joiner = &rollup->joiner;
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
    struct selection selection = {.window = ALL_TIME,
                                  .kind = ALL_KINDS,
                                  .before_id = INT64_MAX,
                                  .visitor = {add_bucket, rollup}};

    select_dictionary(sql, &selection, rollup->children.at[rollup->merged++].id);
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

/* Returns the id of the new dictionary, which is yet to be given its place among the others. */
static int64_t insert_folded(struct sql *sql, const struct rollup *rollup,
                             const struct bucket *from, struct folding folding)
{
    const struct child *first = rollup->children.at, *last = first + rollup->children.count - 1;
    CLEANUP(dictionary_deinit) struct dictionary dictionary;
    CLEANUP(bucket_deinit) struct bucket bucket;
    CLEANUP(joiner_deinit) struct joiner joiner = JOINER_ASKING(NULL, NULL);
    CLEANUP(merge_deinit)
    struct merge merge = {.from = &rollup->dictionary, .into = &dictionary, .joiner = &joiner};
    int64_t id = sql_run(sql, "SELECT min(min(id), 0) - 1 FROM dictionaries");

    dictionary_init(&dictionary);
    bucket_init(&bucket, (struct span){first->span.since_ms, last->span.until_ms});

    struct pack_mark mark = pack_mark_of(&dictionary);
    bool is_folded = fold_bucket(from, &merge, folding, &bucket);
    struct packed_bucket *packed = pack_bucket(&bucket, &dictionary, mark);

    packed->id = packed->dictionary = id;
    packed->run = first->run;
    packed->booted_ms = first->booted_ms;
    packed->totals.count = 0; /* the fine buckets hand theirs over when they expire */
    insert_bucket(sql, packed);
    packed_bucket_release(packed);
    sql_run(sql, "UPDATE dictionaries SET folded = ? WHERE id = ?", SQL_INT(is_folded),
            SQL_INT(id));
    return id;
}

/* Returns the id of its dictionary, or 0 if there is no crowd. */
static int64_t insert_crowd(struct sql *sql, struct rollup *rollup, struct folding folding)
{
    const struct child *first = rollup->children.at, *last = first + rollup->children.count - 1;
    CLEANUP(bucket_deinit) struct bucket crowd;
    struct roster roster = {0};

    bucket_init(&crowd, ALL_TIME);
    if (!crowd_split(&rollup->bucket, &rollup->dictionary,
                     (first->span.since_ms - first->booted_ms) * NS_PER_MS, &crowd, &roster))
        return 0;

    int64_t id = insert_folded(sql, rollup, &crowd, folding);
    sql_run(sql, "UPDATE dictionaries SET level = ?, parent = 0, recorded_ms = 0 WHERE id = ?",
            SQL_INT(LEVEL_CROWD), SQL_INT(id));
    sql_run(sql,
            "INSERT INTO crowds SELECT last_bucket, ?, ?, ?, ?, ? FROM dictionaries WHERE id = ?",
            SQL_INT(first->id), SQL_INT(id), SQL_INT(roster.cpu_processes),
            SQL_INT(roster.wall_processes), SQL_BUF(&roster.pids), SQL_INT(last->id));
    buffer_deinit(&roster.pids);
    return id;
}

static void insert_rollup(struct sql *sql, struct rollup *rollup, struct store_limits limits)
{
    size_t budget =
        MIN(WHOLE_STACKS_BUDGET * (rollup->level + 1), limits.max_size_bytes / (2 * KIB));
    AUTO_FREE uint32_t *inlined_of = bucket_count_rows(&rollup->bucket) > budget
                                         ? select_inlined_calls(sql, &rollup->dictionary)
                                         : NULL;
    int64_t crowd = rollup->level == 1
                        ? insert_crowd(sql, rollup, (struct folding){budget / 2, inlined_of})
                        : 0;
    int64_t id = insert_folded(sql, rollup, &rollup->bucket, (struct folding){budget, inlined_of});

    array_each (child, &rollup->children)
        sql_run(sql, "UPDATE dictionaries SET parent = ? WHERE id = ?", SQL_INT(id),
                SQL_INT(child->id));
    sql_run(sql,
            "UPDATE dictionaries AS rollup SET level = ?2,"
            " (first_bucket, last_bucket, recorded_ms, crowd_bytes, folded) ="
            " (SELECT min(first_bucket), max(last_bucket), max(recorded_ms), sum(crowd_bytes),"
            " rollup.folded OR max(folded) FROM dictionaries WHERE parent = ?1) WHERE id = ?1",
            SQL_INT(id), SQL_INT(rollup->level));
    sql_run(sql,
            "UPDATE dictionaries AS rollup"
            " SET crowd_bytes = crowd.bytes, folded = rollup.folded OR crowd.folded"
            " FROM dictionaries AS crowd WHERE rollup.id = ? AND crowd.id = ?",
            SQL_INT(id), SQL_INT(crowd));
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

static void finish(struct sql *sql, struct rollup *rollup, struct store_limits limits)
{
    sql_script(sql, "BEGIN IMMEDIATE");
    /* In a roll-up, what is damaged would pass for idleness instead of a gap. */
    if (rollup->is_damaged)
        log_warning("some buckets are damaged, and are left out of the roll-ups");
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
    if (is_ready) {
        unpacker_deinit(&rollup->unpacker); /* folding needs the memory */
        finish(sql, rollup, limits);
    } else {
        merge_next_child(sql, rollup);
    }
    if (is_ready || sql->error)
        rollup_abandon(TAKE(*under_way));
    return true;
}
