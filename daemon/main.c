/* profd: claims its places, gives up what it no longer needs, starts recording, and serves until it
 * is told to stop. */
#include <errno.h>
#include <event2/thread.h>
#include <malloc.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/notify.h"
#include "config/config.h"
#include "control/health.h"
#include "control/privileges.h"
#include "control/recording.h"
#include "control/reload.h"
#include "process/procfs.h"
#include "serve/http.h"
#include "serve/outbox.h"
#include "serve/socket.h"
#include "symbol/helper/helper.h"

#define GRACE_NS (2 * NS_PER_S)

#define WATCH_SECONDS 5

enum {
    EXIT_USAGE = 2,
    QUERY_THREADS = 4,
    SCRAPE_THREADS = 2,
};

struct daemon {
    struct config *config;
    char **argv;
    struct control control;
    _Atomic int64_t stop_ns;
    struct error *failure; /* what has ended the loop */
    struct event_base *loop;
    struct event *signals[3];
    struct event *watch;
    struct workers *workers, *scrapers;
    struct socket_server *socket;
    struct http_server *http;
};

static void prepare_process(void)
{
    struct rlimit files;

    /* Our memory holds pieces of other programs' stacks, which must never reach a disk. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    prctl(PR_SET_DUMPABLE, 0);
    umask(077);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    /* Two descriptors for each CPU, and one for each file with recent samples. */
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});

    /* Left alone, glibc keeps a heap for each thread, and stops handing large blocks back. */
    mallopt(M_ARENA_MAX, 2);
    mallopt(M_MMAP_THRESHOLD, 128 * KIB);

    /* Much of a query's memory is these libraries'. */
    json_count_memory();
    store_count_memory();
}

static void start_workers(struct daemon *daemon)
{
    workers_start(daemon->workers);
    workers_start(daemon->scrapers);
}

/* Under systemd, profd may write only inside its folders. Only a restart can make those again. */
static struct error *check_managed_folder(const char *variable)
{
    const char *folder = getenv(variable);

    return folder && !strchr(folder, ':') && access(folder, F_OK) < 0 && errno == ENOENT
               ? error_create(ERROR_FAILED,
                              "%s has been removed, and takes a restart to make again", folder)
               : NULL;
}

static void on_watch(evutil_socket_t unused, short what, void *self)
{
    struct daemon *daemon = self;

    daemon->failure =
        check_managed_folder("STATE_DIRECTORY") ?: check_managed_folder("RUNTIME_DIRECTORY");
    if (daemon->failure) {
        event_base_loopbreak(daemon->loop);
        return;
    }
    job_health_report(daemon->control.jobs, JOB_SOCKET, socket_server_check(daemon->socket));
    health_check(&daemon->control);
}

static void on_signal(evutil_socket_t number, short what, void *self)
{
    struct daemon *daemon = self;

    /* The loop stands still until the running queries have ended. */
    daemon->stop_ns = clock_monotonic_ns() + GRACE_NS;
    workers_stop(daemon->workers);
    workers_stop(daemon->scrapers);
    daemon->stop_ns = 0;
    if (number == SIGHUP)
        daemon->failure = reload_settings(&daemon->control, daemon->config, daemon->argv);
    if (number == SIGHUP && !daemon->failure)
        start_workers(daemon);
    else
        event_base_loopbreak(daemon->loop);
}

static void log_libevent_errors(int severity, const char *message)
{
    if (severity == EVENT_LOG_ERR)
        log_error("%s", message);
}

static struct error *create_loop(struct daemon *daemon)
{
    static const int numbers[COUNT_OF(daemon->signals)] = {SIGTERM, SIGINT, SIGHUP};
    struct memory_budget *budget = daemon->control.query_memory;

    event_set_log_callback(log_libevent_errors);
    evthread_use_pthreads();
    daemon->loop = event_base_new();
    if (!daemon->loop)
        return error_from_errno("cannot create the event loop");
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        daemon->signals[i] = evsignal_new(daemon->loop, numbers[i], on_signal, daemon);
        evsignal_add(daemon->signals[i], NULL);
    }
    daemon->watch = event_new(daemon->loop, -1, EV_PERSIST, on_watch, daemon);
    daemon->workers = workers_create(
        daemon->loop, (struct workers_options){"profd-query", QUERY_THREADS, budget});
    daemon->scrapers = workers_create(
        daemon->loop, (struct workers_options){"profd-scrape", SCRAPE_THREADS, budget});
    return NULL;
}

/* While there are still the rights for it. If the disk is in trouble, the store tries again. */
static struct error *make_state_dir(const struct config *config)
{
    struct error *error = config->serve_only ? NULL : file_make_folder(config->state_dir, 0700);

    if (error && error->code == ERROR_UNAVAILABLE)
        error_destroy(TAKE(error));
    return error;
}

static struct error *listen_for_clients(struct daemon *daemon)
{
    const struct config *config = daemon->config;
    struct http_options http = {.scrapers = daemon->scrapers};
    AUTO_FREE char *host = NULL;

    TRY(tokens_load(daemon->control.tokens, config->token_file));
    TRY(socket_server_create(daemon->loop, daemon->workers, &daemon->control, config->socket,
                             &daemon->socket));
    if (strcmp(config->listen, "off") == 0)
        return NULL;
    TRY(config_split_address(config->listen, &host, &http.port));
    http.host = host;
    TRY(http_server_create(daemon->loop, daemon->workers, &daemon->control, &http, &daemon->http));
    daemon->control.listening = http_server_address(daemon->http);
    return NULL;
}

static struct error *start(struct daemon *daemon)
{
    const struct config *config = daemon->config;

    prepare_process();
    TRY(create_loop(daemon));
    TRY(make_state_dir(config));
    TRY(listen_for_clients(daemon));
    TRY(procfs_open("/proc", &daemon->control.proc_fd));
    TRY(privileges_shed(config));
    TRY(recording_check_scope(config, daemon->control.proc_fd));
    TRY(recording_start(&daemon->control));
    start_workers(daemon);
    event_add(daemon->watch, &(struct timeval){WATCH_SECONDS, 0});
    log_info("answering from %s on %s; HTTP: %s", store_path(daemon->control.sources.store),
             config->socket, daemon->control.listening);
    return NULL;
}

/* Undoes as much as was started. Each part goes before those it uses. */
static struct error *stop(struct daemon *daemon)
{
    if (daemon->workers) {
        workers_destroy(daemon->workers);
        workers_destroy(daemon->scrapers);
        event_free(daemon->watch);
    }
    if (daemon->http)
        http_server_destroy(daemon->http);
    if (daemon->socket)
        socket_server_destroy(daemon->socket);

    struct error *error = recording_stop(&daemon->control);
    for (size_t i = 0; i < COUNT_OF(daemon->signals) && daemon->signals[i]; i++)
        event_free(daemon->signals[i]);
    if (daemon->loop)
        event_base_free(daemon->loop);
    tokens_destroy(daemon->control.tokens);
    outbox_destroy(daemon->control.outbox);
    memory_budget_destroy(daemon->control.query_memory);
    job_health_destroy(daemon->control.jobs);
    file_close_at(&daemon->control.proc_fd);
    return error;
}

static int report(struct error *error, int status)
{
    if (error)
        log_error("%s", error->message);
    return error_dismiss(error) ? status : EXIT_SUCCESS;
}

static int run(struct config *config, char **argv)
{
    struct memory_budget *budget = memory_budget_create((size_t)config->query_memory_bytes);
    struct daemon daemon = {
        .config = config,
        .argv = argv,
        .control = {.config = config,
                    .started_ms = clock_wall_ms(),
                    .started_ns = clock_monotonic_ns(),
                    .listening = "off",
                    .tokens = tokens_create(),
                    .outbox = outbox_create(budget),
                    .jobs = job_health_create(),
                    .query_memory = budget,
                    .proc_fd = -1,
                    .stop_ns = &daemon.stop_ns},
    };
    int status = report(start(&daemon), EXIT_FAILURE);

    if (status == EXIT_SUCCESS) {
        notify_manager("READY=1");
        event_base_dispatch(daemon.loop);
        notify_manager("STOPPING=1");
        status = report(daemon.failure, EXIT_FAILURE);
    }
    return report(stop(&daemon), EXIT_FAILURE) ?: status;
}

int main(int argc, char **argv)
{
    CLEANUP(config_deinit) struct config config = {0};
    enum config_action action = CONFIG_RUN;

    helper_main(argc, argv);
    if (report(config_load(&config, argc, argv, &action), EXIT_USAGE))
        return EXIT_USAGE;
    if (action == CONFIG_RUN)
        return run(&config, argv);

    if (action == CONFIG_HELP)
        config_print_help(stdout);
    else if (action == CONFIG_VERSION)
        puts("profd " PACKAGE_VERSION);
    else
        config_print(&config, stdout);
    return EXIT_SUCCESS;
}
