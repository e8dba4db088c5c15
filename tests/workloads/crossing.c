/* crossing SECONDS: two paths cross in shared(), and a third recurses.
 *   40%  from_left -> shared -> to_left
 *   20%  from_right -> shared -> to_right
 *   40%  ping -> pong -> ping -> ... -> ping -> bottom */
#include "burn.h"

FRAME void to_left(int64_t deadline_ns)
{
    burn_until(deadline_ns); /* line: to_left */
}

FRAME void to_right(int64_t deadline_ns)
{
    burn_until(deadline_ns);
}

FRAME void shared(void (*next)(int64_t), int64_t deadline_ns)
{
    next(deadline_ns);
}

FRAME void from_left(int64_t deadline_ns)
{
    shared(to_left, deadline_ns);
}

FRAME void from_right(int64_t deadline_ns)
{
    shared(to_right, deadline_ns);
}

FRAME void bottom(int64_t deadline_ns)
{
    burn_until(deadline_ns);
}

FRAME void pong(int depth, int64_t deadline_ns);

FRAME void ping(int depth, int64_t deadline_ns)
{
    if (depth)
        pong(depth, deadline_ns);
    else
        bottom(deadline_ns);
}

void pong(int depth, int64_t deadline_ns)
{
    ping(depth - 1, deadline_ns);
}

int main(int argc, char **argv)
{
    int64_t length_ns = duration_ns(argc, argv), start_ns = used_ns();

    from_left(start_ns + length_ns * 4 / 10);
    from_right(start_ns + length_ns * 6 / 10);
    ping(80, start_ns + length_ns);
    return 0;
}
