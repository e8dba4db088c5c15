#include "symbol/child.h"

#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "symbol/helper.h"

struct error *child_start(struct child *child, struct spawner *spawner,
                          const struct spawning *spawning, int64_t patience_ns)
{
    TRY(spawner_run(spawner, spawning, &child->pid));
    child->deadline_ns = clock_monotonic_ns() + patience_ns;
    child->fd = pidfd_open(child->pid, 0);
    if (child->fd >= 0)
        return NULL;

    struct error *error = error_from_errno("cannot watch the helper");
    child_finish(child);
    return error;
}

bool child_is_over(const struct child *child, int timeout_ms)
{
    return poll(&(struct pollfd){child->fd, POLLIN}, 1, timeout_ms) > 0 ||
           clock_monotonic_ns() > child->deadline_ns;
}

struct child_end child_finish(struct child *child)
{
    enum {
        GRACE_MS = 2000
    };
    struct rusage usage = {0};
    int status = SIGKILL;
    bool ended = wait4(child->pid, &status, WNOHANG, &usage) > 0;

    /* One that hangs in a file system may outlive even this, and is then left behind. */
    if (!ended) {
        kill(child->pid, SIGKILL);
        child_is_over(child, GRACE_MS);
        wait4(child->pid, &status, WNOHANG, &usage);
    }
    file_close_at(&child->fd);

    int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    struct child_end end = {signal ? -1 : WEXITSTATUS(status), .cpu_ns = clock_used_ns(&usage)};
    end.ran_out_of_time = end.cpu_ns >= (HELPER_CPU_SECONDS - 1) * NS_PER_S;
    end.was_interrupted = signal && !end.ran_out_of_time && signal != SIGSEGV && signal != SIGBUS &&
                          signal != SIGABRT && signal != SIGFPE && signal != SIGILL &&
                          signal != SIGXFSZ;
    return end;
}
