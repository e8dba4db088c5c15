#include "control/control.h"

#include "config/config.h"

struct control control_for_client(const struct control *control, int client_fd, short hang_ups)
{
    struct control copy = *control;

    copy.sources.deadline = (struct query_deadline){.limit_ms = control->config->query_timeout_ms,
                                                    .since_ns = clock_monotonic_ns(),
                                                    .client_fd = client_fd,
                                                    .hang_ups = hang_ups,
                                                    .stop_ns = control->stop_ns};
    return copy;
}
