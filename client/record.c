/* `profctl record`. The child asks for the burst itself, so that the kernel tells profd its pid,
 * passes the reply up, and then becomes the command. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ask.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "burst.h"
#include "protocol/params.h"

/* As shells have them. */
enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNAL_BASE = 128
};

static void pass_up(int fd, json_t *message)
{
    AUTO_BUFFER struct buffer line = {0};

    json_write_line(message, &line);
    file_write_all(fd, line.at, line.count);
    json_decref(message);
}

/* A second line tells the parent that the command could not be run. */
__attribute__((noreturn)) static void become_command(const struct options *options,
                                                     const json_t *params, int reply_fd)
{
    json_t *reply = NULL;
    struct error *error = ask(options, METHOD_RECORD, params, &reply);

    if (error) {
        pass_up(reply_fd,
                json_pack("{s:i, s:o}", "code", error->code, "message", json_text(error->message)));
        _exit(EXIT_FAILURE);
    }
    pass_up(reply_fd, reply);
    execvp(options->command[0], options->command);

    int cause = errno;
    log_error("cannot run %s: %s", options->command[0], strerror(cause));
    pass_up(reply_fd, json_object());
    _exit(cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

/* The terminal sends its signals to the command too. Those from a process are passed on. */
static int wait_for_exit(pid_t child, const sigset_t *signals)
{
    int status = 0;

    for (siginfo_t signal; waitpid(child, &status, WNOHANG) == 0;) {
        if (sigwaitinfo(signals, &signal) > 0 && signal.si_signo != SIGCHLD &&
            signal.si_code == SI_USER)
            kill(child, signal.si_signo);
    }
    return WIFSIGNALED(status) ? EXIT_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}

static struct error *run_command(const struct options *options, const json_t *params,
                                 struct buffer *lines, int *status)
{
    static const int numbers[] = {SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGHUP};
    sigset_t signals, before;
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_from_errno("cannot create a pipe");

    AUTO_CLOSE int read_end = ends[0];
    AUTO_CLOSE int write_end = ends[1];
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaddset(&signals, numbers[i]);
    sigprocmask(SIG_BLOCK, &signals, &before);
    signal(SIGCHLD, SIG_DFL);

    pid_t child = fork();
    if (child < 0)
        return error_from_errno("cannot start %s", options->command[0]);
    if (child == 0) {
        sigprocmask(SIG_SETMASK, &before, NULL);
        become_command(options, params, write_end);
    }
    file_close_at(&write_end);
    *status = wait_for_exit(child, &signals);
    file_read_fd(read_end, MIB, lines);
    return NULL;
}

struct error *record_run(const struct options *options, int *status)
{
    AUTO_JSON json_t *params = NULL;
    AUTO_BUFFER struct buffer lines = {0};
    int exit_status = 0;

    TRY(params_normalize(options->method, options->params, clock_wall_ms(), "--", &params));
    TRY(run_command(options, params, &lines, &exit_status));

    AUTO_JSON json_t *reply = json_loads(buffer_string(&lines), JSON_DISABLE_EOF_CHECK, NULL);
    const json_t *burst = json_object_get(reply, "burst");
    if (!reply)
        return error_create(ERROR_FAILED, "stopped before %s was started", options->command[0]);
    if (!burst)
        return error_create((enum error_code)json_get_number(reply, "code"), "%s",
                            json_get_string(reply, "message"));

    *status = exit_status;
    if (strchr(buffer_string(&lines), '\n')[1]) {
        AUTO_JSON json_t *stop = json_pack("{s:O}", "stop", json_object_get(burst, "id"));
        AUTO_JSON json_t *stopped = NULL;

        return ask(options, METHOD_BURST, stop, &stopped);
    }
    json_object_update_new(
        params, json_pack("{s:[O], s:b}", "pid", json_object_get(reply, "pid"), "children", true));
    json_set_count(reply, "exit_status", (uint64_t)exit_status);
    return burst_finish(options, params, reply, false);
}
