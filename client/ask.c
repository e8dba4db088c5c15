#include "ask.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "connection.h"
#include "protocol/params.h"
#include "view.h"

bool ask_redraws(const struct options *options)
{
    return options->watch && !options->json && isatty(STDOUT_FILENO);
}

/* A screen that is redrawn shows what fits beside the headline and the notes. */
static int rows_to_ask_for(const struct options *options, const struct view *view)
{
    enum {
        OTHER_LINES = 10
    };
    struct winsize screen;

    if (ask_redraws(options) && ioctl(STDOUT_FILENO, TIOCGWINSZ, &screen) == 0 &&
        screen.ws_row > OTHER_LINES && screen.ws_row - OTHER_LINES < view->usual_rows)
        return screen.ws_row - OTHER_LINES;
    return view->usual_rows;
}

static struct error *ask_for_line(const struct options *options, enum method_id method,
                                  const json_t *params, struct buffer *line)
{
    AUTO_JSON json_t *request =
        json_pack("{s:s, s:O}", "method", methods[method].name, "params", params);

    return connection_ask(options->socket, request, line);
}

static struct error *parse(const struct buffer *line, json_t **reply)
{
    *reply = json_loadb((const char *)line->at, line->count, 0, NULL);
    if (json_is_object(*reply))
        return NULL;
    return error_create(ERROR_FAILED, "the reply is not JSON (is that profd's socket?)");
}

struct error *ask(const struct options *options, enum method_id method, const json_t *params,
                  json_t **reply)
{
    AUTO_BUFFER struct buffer line = {0};

    TRY(ask_for_line(options, method, params, &line));
    return parse(&line, reply);
}

static struct error *finish_output(void)
{
    return fflush(stdout) == 0 && !ferror(stdout) ? NULL
                                                  : error_from_errno("cannot write the answer");
}

struct error *ask_show(const struct options *options, const struct method *method,
                       const json_t *reply, const json_t *params)
{
    AUTO_BUFFER struct buffer line = {0};

    if (ask_redraws(options))
        fputs("\033[H\033[2J", stdout);
    if (options->json) {
        json_write_line(reply, &line);
        fwrite(line.at, 1, line.count, stdout);
    } else {
        view_print(method, reply, params);
    }
    return finish_output();
}

struct error *ask_and_show(const struct options *options, enum method_id id, const json_t *typed,
                           const json_t *extra)
{
    const struct method *method = &methods[id];
    const struct view *view = view_of(method);
    AUTO_BUFFER struct buffer line = {0};
    AUTO_JSON json_t *params = NULL;
    AUTO_JSON json_t *reply = NULL;

    TRY(params_normalize(method, typed, clock_wall_ms(), "--", &params));
    if (view->usual_rows && !options->json && !json_object_get(params, "limit") &&
        !json_object_get(params, "random") && params_have_rows(method, params))
        json_object_set_new(params, "limit", json_integer(rows_to_ask_for(options, view)));
    TRY(ask_for_line(options, id, params, &line));

    if (options->json && !extra && !view->complete) {
        fwrite(line.at, 1, line.count, stdout);
        return finish_output();
    }
    TRY(parse(&line, &reply));
    if (view->complete)
        view->complete(reply, params);
    json_object_update(reply, (json_t *)extra);
    return ask_show(options, method, reply, params);
}
