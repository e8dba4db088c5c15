#include "query/patience.h"

#include <poll.h>

#include "base/clock.h"
#include "base/memory_budget.h"
#include "protocol/units.h"

struct error *patience_check(const struct patience *patience)
{
    struct pollfd client = {patience->client_fd, patience->hang_ups};
    int64_t curfew_ns = patience->curfew_ns ? *patience->curfew_ns : 0;

    if (patience->hang_ups && poll(&client, 1, 0) > 0)
        return error_create(ERROR_LIMIT, "the client has gone");
    if (curfew_ns && clock_monotonic_ns() > curfew_ns)
        return error_create(ERROR_LIMIT, "profd is stopping or reloading (ask again)");
    TRY(memory_budget_check(0));
    if (!patience->limit_ms ||
        clock_monotonic_ns() - patience->since_ns < patience->limit_ms * NS_PER_MS)
        return NULL;
    return error_create(ERROR_LIMIT,
                        "the query has taken over %s (ask about a shorter window, or raise "
                        "profd's query-timeout)",
                        units_format_duration(patience->limit_ms).text);
}
