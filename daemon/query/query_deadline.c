#include "query/query_deadline.h"

#include <poll.h>

#include "base/clock.h"
#include "base/memory_budget.h"
#include "protocol/units.h"

struct error *query_deadline_check(const struct query_deadline *deadline)
{
    struct pollfd client = {deadline->client_fd, deadline->hang_ups};
    int64_t stop_ns = deadline->stop_ns ? *deadline->stop_ns : 0;

    if (deadline->hang_ups && poll(&client, 1, 0) > 0)
        return error_create(ERROR_LIMIT, "the client has gone");
    if (stop_ns && clock_monotonic_ns() > stop_ns)
        return error_create(ERROR_LIMIT, "profd is stopping or reloading (ask again)");
    TRY(memory_budget_check(0));
    if (!deadline->limit_ms ||
        clock_monotonic_ns() - deadline->since_ns < deadline->limit_ms * NS_PER_MS)
        return NULL;
    return error_create(ERROR_LIMIT,
                        "the query has taken over %s (ask about a shorter window, or raise "
                        "profd's query-timeout)",
                        units_format_duration(deadline->limit_ms).text);
}
