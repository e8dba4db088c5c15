#include "symbol/child.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/pidfd.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "symbol/helper.h"

struct error *child_start(struct child *child, const struct child_setup *setup)
{
    const int *fds = setup->fds;
    size_t fd_count = setup->fd_count;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    int spare = (int)fd_count;

    /* By way of numbers above all that are in play, so that none is overwritten before its turn. */
    for (size_t i = 0; i < fd_count; i++)
        spare = fds[i] >= spare ? fds[i] + 1 : spare;
    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < (int)fd_count; i++) {
        if (fds[i] >= 0)
            posix_spawn_file_actions_adddup2(&actions, fds[i], spare + i);
    }
    for (int i = 0; i < (int)fd_count; i++) {
        if (fds[i] < 0) {
            posix_spawn_file_actions_addclose(&actions, i);
        } else {
            posix_spawn_file_actions_adddup2(&actions, spare + i, i);
            posix_spawn_file_actions_addclose(&actions, spare + i);
        }
    }

    /* In a group of its own, a Ctrl-C meant for the daemon does not look like a crash. */
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);

    int failure = posix_spawn(&child->pid, "/proc/self/exe", &actions, &attributes,
                              (char **)setup->arguments, (char **)setup->environment);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    if (!failure) {
        child->deadline_ns = clock_monotonic_ns() + setup->patience_ns;
        child->fd = pidfd_open(child->pid, 0);
        if (child->fd >= 0)
            return NULL;
        failure = errno;
        child_finish(child);
    }
    errno = failure;
    return error_from_errno("cannot start the helper");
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

    int64_t cpu_ns = clock_used_ns(&usage);
    return (struct child_end){WIFEXITED(status) ? WEXITSTATUS(status) : -1,
                              !ended || cpu_ns >= (HELPER_CPU_SECONDS - 1) * NS_PER_S, cpu_ns};
}
