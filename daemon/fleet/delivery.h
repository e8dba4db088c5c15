/* Writes a batch as the rows of the fleet's tables, and sends them. */
#pragma once

#include "fleet/batch.h"
#include "fleet/clickhouse.h"

/* The words that a partition is known to have. A zeroed one knows of none. */
struct sent_words {
    uint32_t hour, sender;
    struct table ids;
};

void sent_words_forget(struct sent_words *sent);

struct host_tags {
    char *const *at;
    size_t count;
};

/* Words go before the samples that use them, so a failure at any point leaves nothing dangling. */
MUST_CHECK struct error *delivery_send(struct session *session, const struct batch *batch,
                                       struct host_tags tags, struct sent_words *sent);
