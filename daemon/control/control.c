#include "control/control.h"

#include "config/config.h"

struct control control_for_client(const struct control *control, int client_fd, short hang_ups)
{
    struct control copy = *control;

    copy.sources.deadline =
        (struct query_deadline){control->config->query_timeout_ms, clock_monotonic_ns(), client_fd,
                                hang_ups, control->stop_ns};
    return copy;
}
