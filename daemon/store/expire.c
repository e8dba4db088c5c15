#include "store/expire.h"

/* The WAL, its index and the bucket to come count against the cap too. */
#define RESERVED_BYTES ((int64_t)(2 * MIB))

static bool is_too_large(struct sql *sql, const struct store_limits *limits)
{
    int64_t pages = sql_run(sql, "PRAGMA page_count") - sql_run(sql, "PRAGMA freelist_count");

    return pages * sql_run(sql, "PRAGMA page_size") + RESERVED_BYTES >
           (int64_t)limits->max_size_bytes;
}

/* Age is the time recorded since, not the calendar's, so a clock that jumps expires nothing. The
 * calendar can only say more, and is quicker to ask. */
static bool is_too_old(struct sql *sql, const struct store_limits *limits, int64_t oldest)
{
    return sql_run(sql,
                   "SELECT (SELECT until_ms FROM dictionaries ORDER BY id DESC LIMIT 1) - until_ms"
                   " FROM dictionaries WHERE id = ?",
                   SQL_INT(oldest)) >= limits->retention_ms &&
           sql_run(sql, "SELECT sum(until_ms - since_ms) FROM dictionaries WHERE id > ?",
                   SQL_INT(oldest)) >= limits->retention_ms;
}

bool expire_step(struct sql *sql, const struct store_limits *limits)
{
    int64_t oldest = sql_run(sql, "SELECT min(id) FROM dictionaries");

    if (oldest == sql_run(sql, "SELECT max(id) FROM dictionaries") ||
        !(is_too_large(sql, limits) || is_too_old(sql, limits, oldest)))
        return false;

    sql_script(sql, "BEGIN IMMEDIATE");
    sql_run(sql, "DELETE FROM dictionaries WHERE id = ?", SQL_INT(oldest));
    sql_run(sql, "DELETE FROM runs WHERE id < (SELECT min(run) FROM dictionaries)");
    sql_run(sql, "DELETE FROM objects WHERE used < (SELECT min(id) FROM dictionaries)");
    sql_run(sql, "DELETE FROM code WHERE identity NOT IN (SELECT identity FROM objects)");
    sql_script(sql, "COMMIT; PRAGMA incremental_vacuum");
    return !sql->error;
}
