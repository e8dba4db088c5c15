/* The input is a line from the socket, which is answered from a small history as with --serve-only.
 * Requests of even length come from root, and the others from an ordinary user. */
#include <unistd.h>

#include "config/config.h"
#include "examples.h"
#include "fuzz.h"
#include "protocol/when.h"
#include "serve/dispatch.h"
#include "unit/scenario.h"

static struct config config;
static struct control control = {&config, .listening = "off", .proc_fd = -1};

static void prepare(void)
{
    enum config_action action;

    unlink(REPLAY_DATABASE);
    scenario_record(&(struct scenario){
        .seed = 1,
        .until_ms = MINUTES(3),
        .waits = true,
        .work = {{"main", 0.3, "leaf\nmain"},
                 {"late", 0.8, "new\nmiddle\nmain", .since_ms = SECONDS(140)},
                 {"main", 0.5, "io_schedule\nmain", .waits_in = "fsync"}},
    });
    assert_ok(config_load(&config, 3, (char *[]){"profd", "--serve-only", "-c=/dev/null", NULL},
                          &action));
    assert_ok(store_open_read_only(REPLAY_DATABASE, &control.sources.store));
    control.tokens = tokens_create();
    control.jobs = job_health_create();
}

static bool run(struct cursor input)
{
    AUTO_BUFFER struct buffer line = {0};

    dispatch_line(&control, (struct rights){.full = input.left % 2 == 0, .uid = 1000},
                  (const char *)input.at, input.left, &line);
    assert(line.count > 0 && memchr(line.at, '\n', line.count) == line.at + line.count - 1);

    AUTO_JSON json_t *reply = json_loadb((char *)line.at, line.count, JSON_REJECT_DUPLICATES, NULL);
    const json_t *error = json_object_get(reply, "error");
    enum error_code code = error_code_named(json_get_string(error, "code"));

    assert(json_is_object(reply));
    assert(!error || code != ERROR_CORRUPT);
    return !error ||
           (code != ERROR_UNKNOWN_METHOD && !strstr((char *)buffer_string(&line), "JSON"));
}

static void sow_request(const struct method *method, json_t *params)
{
    AUTO_FREE char *text = json_dumps(params, JSON_COMPACT);
    AUTO_FREE char *line = memory_format("{\"method\":\"%s\",\"params\":%s}", method->name, text);

    fuzz_sow_text("%s%s", line, strlen(line) % 2 ? " " : "");
}

/* Each is also asked about all of time, which mutations would seldom come to. */
static void sow_example(const struct method *method, json_t *params)
{
    sow_request(method, params);
    if (json_object_get(params, "since")) {
        json_object_set_new(params, "since", json_integer(0));
        json_object_set_new(params, "until", json_integer(WHEN_MAX_MS / MS_PER_S));
        sow_request(method, params);
    }
}

static void sow(void)
{
    examples_each(sow_example);
    fuzz_sow_text("{\"method\":\"timeline\",\"params\":{\"since\":1600041600.5,\"until\":1.7e9,"
                  "\"step\":1e7,\"limit\":2,\"pid\":[100,101],\"host\":null}}");
}

FUZZ_TARGET(request, run, sow, prepare)
