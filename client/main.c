/* profctl: sends one request to profd, and lays out the reply. */
#include <locale.h>
#include <string.h>
#include <unistd.h>

#include "ask.h"
#include "base/log.h"
#include "base/text.h"
#include "burst.h"
#include "export.h"
#include "options.h"

enum {
    EXIT_USAGE = 2,
    EXIT_NO_DAEMON = 3,
    WATCH_SECONDS = 2
};

/* Sets `status` only if it is another program's. */
static struct error *run(struct options *options, char **argv, int *status)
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

    if (options->method->id == METHOD_BURST)
        return burst_run(options);
    if (options->method->id == METHOD_EXPORT)
        return export_run(options);
    if (options->method->id == METHOD_RECORD)
        return record_run(options, status);

    for (;;) {
        TRY(ask_and_show(options, options->method->id, options->params, NULL));
        if (!options->watch)
            break;
        sleep(WATCH_SECONDS);
        if (!options->json && !ask_redraws(options))
            putchar('\n');
    }
    return NULL;
}

static void print_error(struct error *error)
{
    char *rest = error->message;

    log_error("%s", error->code == ERROR_AMBIGUOUS ? strsep(&rest, "\n") : TAKE(rest));
    for (const char *line; (line = strsep(&rest, "\n"));) {
        AUTO_FREE char *text = text_escape(line, TEXT_TERMINAL);

        fprintf(stderr, "%s\n", text);
    }
}

int main(int argc, char **argv)
{
    CLEANUP(options_deinit) struct options options = {0};

    /* Names are UTF-8 whatever the locale, and this is how their widths are known. */
    setlocale(LC_CTYPE, "C.UTF-8");

    int status = EXIT_SUCCESS;
    struct error *error = run(&options, argv, &status);
    if (!error)
        return status;

    print_error(error);
    status = status
                 ?: error->code == ERROR_INVALID ? EXIT_USAGE
                : error->code == ERROR_NO_DAEMON ? EXIT_NO_DAEMON
                                                 : EXIT_FAILURE;
    error_destroy(error);
    return status;
}
