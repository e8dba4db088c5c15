/* profctl: sends one request to profd, and lays out the reply. */
#include <locale.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "connection.h"
#include "options.h"
#include "protocol/params.h"
#include "view.h"

enum {
    EXIT_USAGE = 2,
    EXIT_NO_DAEMON = 3,
    WATCH_SECONDS = 2
};

static bool redraws(const struct options *options)
{
    return options->watch && !options->json && isatty(STDOUT_FILENO);
}

/* A screen that is redrawn shows what fits beside the headline and the notes. */
static int rows_to_ask_for(const struct options *options)
{
    enum {
        OTHER_LINES = 10
    };
    int usual = view_of(options->method)->usual_rows;
    struct winsize screen;

    if (redraws(options) && ioctl(STDOUT_FILENO, TIOCGWINSZ, &screen) == 0 &&
        screen.ws_row > OTHER_LINES && screen.ws_row - OTHER_LINES < usual)
        return screen.ws_row - OTHER_LINES;
    return usual;
}

static struct error *ask_and_show(const struct options *options)
{
    const struct method *method = options->method;
    AUTO_BUFFER struct buffer line = {0};
    AUTO_JSON json_t *params = NULL;

    TRY(params_normalize(method, options->params, clock_wall_ms(), "--", &params));
    if (method->is_query && !options->json && !json_object_get(params, "limit"))
        json_object_set_new(params, "limit", json_integer(rows_to_ask_for(options)));

    AUTO_JSON json_t *request = json_pack("{s:s, s:O}", "method", method->name, "params", params);
    TRY(connection_ask(options->socket, request, &line));

    if (options->json) {
        fwrite(line.at, 1, line.count, stdout);
    } else {
        AUTO_JSON json_t *reply = json_loadb((const char *)line.at, line.count, 0, NULL);

        if (!json_is_object(reply))
            return error_create(ERROR_FAILED, "the reply is not JSON (is that profd's socket?)");
        if (redraws(options))
            fputs("\033[H\033[2J", stdout);
        view_print(method, reply, params);
    }
    return fflush(stdout) == 0 && !ferror(stdout) ? NULL
                                                  : error_from_errno("cannot write the answer");
}

static struct error *run(struct options *options, char **argv)
{
    TRY(options_parse(options, argv));
    if (options->version) {
        puts("profctl " PACKAGE_VERSION);
        return NULL;
    }
    if (options->help) {
        options_print_help(options->method, stdout);
        return NULL;
    }

    TRY(ask_and_show(options));
    while (options->watch) {
        sleep(WATCH_SECONDS);
        if (!options->json && !redraws(options))
            putchar('\n');
        TRY(ask_and_show(options));
    }
    return NULL;
}

int main(int argc, char **argv)
{
    CLEANUP(options_deinit) struct options options = {0};

    /* Names are UTF-8 whatever the locale, and this is how their widths are known. */
    setlocale(LC_CTYPE, "C.UTF-8");

    struct error *error = run(&options, argv);
    if (!error)
        return EXIT_SUCCESS;

    int status = error->code == ERROR_INVALID     ? EXIT_USAGE
                 : error->code == ERROR_NO_DAEMON ? EXIT_NO_DAEMON
                                                  : EXIT_FAILURE;
    log_error("%s", error->message);
    error_destroy(error);
    return status;
}
