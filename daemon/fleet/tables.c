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

typedef ARRAY(uint32_t) hour_list;

static struct error *take_hour(void *hours, struct cursor *row)
{
    array_push((hour_list *)hours, cursor_read(row, uint32_t));
    return NULL;
}

static struct error *take_name(void *name, struct cursor *row)
{
    wire_take_text(row, name);
    return NULL;
}

/* It asks the table itself for its hours, since system.parts takes a grant of its own. */
static struct error *prune_table(struct session *session, const char *database, const char *table,
                                 int64_t retention_ms)
{
    AUTO_FREE char *query =
        memory_format("hour FROM (SELECT DISTINCT toUInt32(hour) AS hour FROM %s.%s"
                      " WHERE hour <= intDiv(toInt64(toUInt32(now())) - %" PRId64 ", 3600) - 1)",
                      database, table, retention_ms / MS_PER_S);
    AUTO_ARRAY hour_list hours = {0};

    TRY(session_select(session, query, NULL, take_hour, &hours));
    array_each (hour, &hours) {
        AUTO_FREE char *statement =
            memory_format("ALTER TABLE %s.%s DROP PARTITION %" PRIu32, database, table, *hour);

        TRY(session_execute(session, statement));
    }
    return NULL;
}

struct error *tables_prune(struct session *session, const char *database, int64_t retention_ms)
{
    /* Samples go first, so that none is left without its words. */
    static const char *const tables[] = {"samples", "labels", "stacks", "frames"};
    AUTO_FREE char *query = memory_format(
        "engine FROM system.tables WHERE database = '%s' AND name = 'samples'", database);
    AUTO_BUFFER struct buffer engine = {0};

    TRY(session_select(session, query, NULL, take_name, &engine));

    AUTO_FREE char *local = memory_format(
        "%s%s", database, strcmp(buffer_string(&engine), "Distributed") == 0 ? "_shard" : "");
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        TRY(prune_table(session, local, tables[i], retention_ms));
    return NULL;
}
