#include "symbol/helper/child.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/close_range.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/timed_call.h"
#include "symbol/helper/helper.h"

#define SPAWN_DEADLINE_NS (10 * NS_PER_S)

typedef ARRAY(char *) string_list;
typedef ARRAY(int) fd_list;

struct spawner {
    struct timed_calls *timed_calls;
};

struct request {
    string_list arguments, environment; /* empty if nothing is to be started */
    int fds[SPAWNER_MAX_FDS];
    int fd_count;

    pid_t pid;
    int failure;
};

/* Without close_range, this thread shares the process's table, and a stalled mount can hang it. */
static bool empty_own_table(void)
{
    return syscall(__NR_close_range, STDERR_FILENO + 1, ~0U, CLOSE_RANGE_UNSHARE) == 0;
}

/* Copies a descriptor of the process's table to a number that is not in the way. */
static int set_aside(int fd, bool has_own_table)
{
    if (!has_own_table)
        return fcntl(fd, F_DUPFD_CLOEXEC, SPAWNER_MAX_FDS);

    AUTO_CLOSE int process = (int)syscall(__NR_pidfd_open, getpid(), 0);
    AUTO_CLOSE int fetched = (int)syscall(__NR_pidfd_getfd, process, fd, 0);
    return fcntl(fetched, F_DUPFD_CLOEXEC, SPAWNER_MAX_FDS);
}

static bool add_descriptors(const struct request *request, bool has_own_table, fd_list *copies,
                            posix_spawn_file_actions_t *actions)
{
    for (int i = 0; i < request->fd_count; i++) {
        if (request->fds[i] < 0) {
            posix_spawn_file_actions_addclose(actions, i);
            continue;
        }

        int copy = set_aside(request->fds[i], has_own_table);
        if (copy < 0)
            return false;
        array_push(copies, copy);
        posix_spawn_file_actions_adddup2(actions, copy, i);
    }
    return true;
}

static void close_copies(fd_list *copies)
{
    array_each (copy, copies)
        file_close_at(copy);
}

/* If the loader was run as a command, as in the self-contained build, /proc/self/exe is the loader.
 * Whatever ran it has then left its own path in argv[0]. */
static const char *own_program(void)
{
    return getauxval(AT_BASE) ? "/proc/self/exe" : program_invocation_name;
}

static void run_request(void *argument)
{
    struct request *request = argument;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    AUTO_ARRAY fd_list copies = {0};
    bool has_own_table = empty_own_table();
    sigset_t none;

    if (!request->arguments.count)
        return;

    /* In a group of its own, it does not get a Ctrl-C that is meant for the daemon. */
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
    posix_spawn_file_actions_init(&actions);
    request->failure = add_descriptors(request, has_own_table, &copies, &actions)
                           ? posix_spawn(&request->pid, own_program(), &actions, &attributes,
                                         request->arguments.at, request->environment.at)
                           : errno;
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    close_copies(&copies);
}

static string_list copy_strings(const char *const *strings)
{
    string_list list = {0};

    for (; *strings; strings++)
        array_push(&list, memory_copy_string(*strings));
    array_push(&list, NULL);
    return list;
}

static void free_strings(string_list *list)
{
    array_each (string, list)
        memory_free(*string);
    array_deinit(list);
}

static void discard_request(void *argument)
{
    struct request *request = argument;

    free_strings(&request->arguments);
    free_strings(&request->environment);
    memory_free(request);
}

struct spawner *spawner_create(void)
{
    struct spawner *spawner = memory_new(struct spawner);
    struct request *nothing = memory_new(struct request);

    spawner->timed_calls = timed_calls_create(SPAWN_DEADLINE_NS);
    if (timed_calls_run(spawner->timed_calls, 0, run_request, discard_request, nothing))
        discard_request(nothing);
    return spawner;
}

void spawner_destroy(struct spawner *spawner)
{
    timed_calls_destroy(spawner->timed_calls);
    memory_free(spawner);
}

static struct error *spawn(struct spawner *spawner, const struct spawn_options *spawn_options,
                           pid_t *pid)
{
    struct request *request = memory_new(struct request);

    assert(spawn_options->fd_count <= SPAWNER_MAX_FDS);
    *request = (struct request){.arguments = copy_strings(spawn_options->arguments),
                                .environment = copy_strings(spawn_options->environment),
                                .fd_count = (int)spawn_options->fd_count};
    memcpy(request->fds, spawn_options->fds, spawn_options->fd_count * sizeof *spawn_options->fds);
    if (!timed_calls_run(spawner->timed_calls, (uintptr_t)request, run_request, discard_request,
                         request))
        return error_create(ERROR_UNAVAILABLE, "the helper does not start");

    int failure = request->failure;
    *pid = request->pid;
    discard_request(request);
    errno = failure;
    return failure ? error_from_errno("cannot start the helper") : NULL;
}

struct error *child_start(struct child *child, struct spawner *spawner,
                          const struct spawn_options *spawn_options, int64_t timeout_ns)
{
    TRY(spawn(spawner, spawn_options, &child->pid));
    child->deadline_ns = clock_monotonic_ns() + timeout_ns;
    child->fd = (int)syscall(__NR_pidfd_open, child->pid, 0);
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
    struct child_end end = {.status = signal ? -1 : WEXITSTATUS(status),
                            .cpu_ns = clock_used_ns(&usage)};
    end.ran_out_of_time = end.cpu_ns >= (HELPER_CPU_SECONDS - 1) * NS_PER_S;
    end.was_interrupted = signal && !end.ran_out_of_time && signal != SIGSEGV && signal != SIGBUS &&
                          signal != SIGABRT && signal != SIGFPE && signal != SIGILL &&
                          signal != SIGXFSZ;
    return end;
}
