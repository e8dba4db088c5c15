/* Creates the fleet's tables, and drops their old partitions. */
#pragma once

#include "fleet/clickhouse.h"

MUST_CHECK struct error *tables_create(struct session *session);

/* On the server that the session talks to, and by that server's clock. */
MUST_CHECK struct error *tables_prune(struct session *session, const char *database,
                                      int64_t retention_ms);
