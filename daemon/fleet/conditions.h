/* A selector as SQL. Its names go as attachments, or in hexadecimal. */
#pragma once

#include "fleet/clickhouse.h"
#include "protocol/selector.h"

struct conditions {
    struct buffer hours;   /* for any table */
    struct buffer buckets; /* for `samples` */

    /* For `samples` with its arrays joined, as conditions_put_rows does. Empty if all is taken. */
    struct buffer labels, shown;
    attachments attached;
};

/* Deinit them even if this fails. */
MUST_CHECK struct error *conditions_make(struct conditions *conditions, struct session *session,
                                         const struct selector *selector);
void conditions_deinit(struct conditions *conditions);

/* Attaches the ids that a query selects. Current releases fail at a subquery among the keys of a
 * GROUP BY. */
MUST_CHECK struct error *conditions_attach_ids(struct conditions *conditions,
                                               struct session *session, const char *name,
                                               const char *query);

/* Writes "FROM ... WHERE ..." for the selected rows. Of label, stack, leaf, class, hits, weight and
 * spread, they have those that `uses` or the conditions mention. Unless `one_in` is 1, they are
 * those of some of the buckets only, and may have twins. */
void conditions_put_rows(struct conditions *conditions, const char *uses, uint64_t one_in,
                         struct buffer *out);
