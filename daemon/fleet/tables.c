#include "fleet/tables.h"

#include <inttypes.h>

#include "base/embed.h"
#include "base/text.h"
#include "fleet/wire.h"

EMBED_TEXT(clickhouse_tables, "schema/clickhouse.sql");

struct error *tables_create(struct session *session)
{
    AUTO_FREE char *script = memory_copy_string(clickhouse_tables);

    TRY(session_create_database(session));
    for (char *rest = script, *statement; (statement = strsep(&rest, ";"));) {
        if (*text_trim(statement))
            TRY(session_execute(session, statement));
    }
    return NULL;
}

typedef ARRAY(char *) statements;

static struct error *take_statement(void *list, struct cursor *row)
{
    AUTO_BUFFER struct buffer room = {0};

    array_push((statements *)list, memory_copy_string(wire_take_text(row, &room)));
    return NULL;
}

struct error *tables_prune(struct session *session, const char *database, int64_t retention_ms)
{
    /* Samples go first, so that none is left without its words. */
    AUTO_FREE char *query = memory_format(
        "concat('ALTER TABLE ', database, '.', table, ' DROP PARTITION ', partition)"
        " FROM system.parts WHERE active AND database IN ('%s', '%s_shard')"
        " AND table IN ('samples', 'labels', 'stacks', 'frames') AND match(partition, '^[0-9]+$')"
        " AND (toUInt64OrZero(partition) + 1) * 3600 + %" PRId64 " <= toUInt32(now())"
        " GROUP BY database, table, partition ORDER BY table != 'samples'",
        database, database, retention_ms / MS_PER_S);
    AUTO_ARRAY statements drops = {0};
    struct error *error = session_select(session, query, NULL, take_statement, &drops);

    array_each (statement, &drops) {
        struct error *refusal = session_execute(session, *statement);

        if (error)
            error_destroy(refusal);
        error = error ?: refusal;
        free(*statement);
    }
    return error;
}
