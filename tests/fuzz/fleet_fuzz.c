/* The input is the number of a question about the fleet, and then ClickHouse's answers to the
 * requests that it leads to, each after its size. They come through a stand-in for libcurl, so
 * nothing is sent anywhere. */
#include <event2/http.h>
#include <unistd.h>

#include "base/text.h"
#include "fleet/wire.h"
#include "fuzz.h"
#include "push/curl_library.h"
#include "serve/dispatch.h"
#include "unit/scenario.h"

static const struct {
    const char *method, *params;
} questions[] = {
    {"top", "{\"through\": \"main\"}"},      {"top", "{\"by\": \"host\"}"},
    {"ps", "{\"comm\": \"main\"}"},          {"stacks", "{\"random\": 3}"},
    {"tree", "{\"kind\": \"wall\"}"},        {"waits", "{\"idle\": true}"},
    {"timeline", "{\"by\": \"comm\"}"},      {"diff", "{}"},
    {"callers", "{\"function\": \"main\"}"}, {"origins", "{}"},
    {"export", "{\"format\": \"pprof\"}"},   {"export", "{\"format\": \"svg\"}"},
};

enum {
    STACK = 10 * ID_TAGS + ID_STACK,
    ROOT = 11 * ID_TAGS + ID_FRAME,
    LEAF = 12 * ID_TAGS + ID_FRAME,
};

static struct control control;

static struct {
    const char *url;
    curl_write_callback write;
    void *write_context;

    struct cursor answers;
    struct buffer *seed; /* unless NULL, answers are made up, and added to this */
} transfer;

/* Each letter is a column: `n` of 64 bits, `i` of 32, `b` of 8, `f` a double, `s` a string. */
static void put_columns(struct buffer *out, const char *types, const uint64_t *numbers)
{
    for (; *types; types++) {
        if (*types == 's')
            wire_put_text(out, "main");
        else if (*types == 'f')
            wire_put(out, double, *numbers++);
        else
            buffer_put(out, numbers++, *types == 'n' ? 8 : *types == 'i' ? 4 : 1);
    }
}

#define PUT(out, types, ...) put_columns(out, types, (const uint64_t[]){__VA_ARGS__})
#define PUT_ROW(out, types, ...) PUT(out, "b" types, 1, __VA_ARGS__)

static void put_slot(struct buffer *out, uint64_t since_ms)
{
    PUT_ROW(out, "nnnnninb", since_ms, since_ms + 5000, 5000, 5 * NS_PER_S, 5000, 19, 10000,
            COUNTER_COUNT);
    for (size_t counter = 0; counter < COUNTER_COUNT; counter++)
        PUT(out, "n", counter);
}

/* `keys` are the statement's, after `what`. */
static void put_sum(struct buffer *out, const char *keys, uint64_t what)
{
    PUT_ROW(out, "nnffn", 200, NS_PER_S, NS_PER_S, NS_PER_S * NS_PER_S / 200, what);
    if (text_has_word(keys, "spared,"))
        PUT(out, "b", 0);
    if (text_has_word(keys, "step,"))
        PUT(out, "n", REPLAY_EPOCH_MS / MS_PER_S);
    if (text_has_word(keys, "absent,"))
        PUT(out, "s", 0);
    if (text_has_word(keys, "process,"))
        PUT(out, "nii", what, 1, 100);
    for (enum label label = 0; label < LABEL_COUNT; label++) {
        AUTO_FREE char *key = memory_format("%s,", wire_label_column(label) ?: "none");

        if (text_has_word(keys, key))
            PUT(out, label_infos[label].type == LABEL_IS_STRING ? "s" : "i", 1);
    }
    if (text_has_word(keys, "absent,"))
        PUT(out, "n", REPLAY_EPOCH_MS + 12000);
}

static void make_up_answer(const char *query, struct buffer *out)
{
    const char *what = strstr(query, "sum(variance), what");

    if (what) {
        AUTO_FREE char *keys = memory_format("%.*s,", (int)(strstr(what, " FROM") - what), what);

        put_sum(out, keys, STACK);
        put_sum(out, keys, 3 * ID_TAGS + ID_CLASS);
        put_sum(out, keys, ID_HIDDEN_CLASS);
    } else if (strstr(query, "hasColumnInTable")) {
        PUT_ROW(out, "b", 1);
    } else if (strstr(query, "min(begun)")) {
        put_slot(out, REPLAY_EPOCH_MS);
        put_slot(out, REPLAY_EPOCH_MS + 10000);
    } else if (strstr(query, "ORDER BY recorded")) {
        PUT_ROW(out, "snnnn", 10000, 5000, REPLAY_EPOCH_MS + 15000, 10000);
        PUT_ROW(out, "snnnn", 5000, 5000, REPLAY_EPOCH_MS + 5000, 5000);
    } else if (strstr(query, "host, min(since_ms)")) {
        PUT_ROW(out, "snnn", REPLAY_EPOCH_MS, 5000, REPLAY_EPOCH_MS + 5000);
    } else if (strstr(query, "AS heft FROM") && !strstr(query, "episode != 0")) {
        PUT_ROW(out, "nf", STACK, NS_PER_S);
    } else if (strstr(query, "row_mark, count() FROM")) {
        PUT_ROW(out, "n", 10000000);
    } else if (strstr(query, "uniqExact")) {
        PUT_ROW(out, "nnis", 100000, 2, 100);
    } else if (strstr(query, "id, frame_ids")) {
        PUT_ROW(out, "nbnn", STACK, 2, LEAF, ROOT);
    } else if (strstr(query, "position(name")) {
        PUT_ROW(out, "nss", ROOT);
    } else if (strstr(query, "id, name, file")) {
        PUT_ROW(out, "nssibbbssi", ROOT, 7, 0, 0, CODE_USER, 5);
        PUT_ROW(out, "nssibbbssi", LEAF, 0, 0, 0, CODE_KERNEL, 0);
    } else if (strstr(query, "GROUP BY comm")) {
        PUT_ROW(out, "s", 0);
    } else {
        PUT_ROW(out, "n", STACK);
    }
}

static CURLcode perform(CURL *handle)
{
    AUTO_BUFFER struct buffer answer = {0};

    if (transfer.seed) {
        AUTO_FREE char *query = evhttp_uridecode(transfer.url, false, NULL);

        make_up_answer(query, &answer);
        buffer_put_sized(transfer.seed, &answer);
    } else {
        buffer_take_sized(&answer, &transfer.answers);
    }
    transfer.write(buffer_string(&answer), 1, answer.count, transfer.write_context);
    return CURLE_OK;
}

static CURLcode set_option(CURL *handle, CURLoption option, ...)
{
    va_list value;

    va_start(value, option);
    if (option == CURLOPT_URL)
        transfer.url = va_arg(value, const char *);
    else if (option == CURLOPT_WRITEFUNCTION)
        transfer.write = va_arg(value, curl_write_callback);
    else if (option == CURLOPT_WRITEDATA)
        transfer.write_context = va_arg(value, void *);
    va_end(value);
    return CURLE_OK;
}

/* An answer that does not begin with a row is a refusal, whatever its status. */
static CURLcode get_status(CURL *handle, CURLINFO info, ...)
{
    va_list status;

    va_start(status, info);
    if (info == CURLINFO_RESPONSE_CODE)
        *va_arg(status, long *) = HTTP_OK;
    va_end(status);
    return CURLE_OK;
}

/* Of the rest, nobody looks at what they give. */
static void *do_nothing(void)
{
    return NULL;
}

struct error *curl_library_load(struct curl_library *curl)
{
#define STAND_IN(name) *(void **)&curl->name = (void *)do_nothing;
    CURL_FUNCTIONS(STAND_IN)
    curl->easy_setopt = set_option;
    curl->easy_perform = perform;
    curl->easy_getinfo = get_status;
    return NULL;
}

static void prepare(void)
{
    unlink(REPLAY_DATABASE);
    scenario_record(&(struct scenario){.until_ms = SECONDS(5)}); /* a timeline asks it for marks */
    assert_ok(store_open_read_only(REPLAY_DATABASE, &control.sources.store));
    assert_ok(clickhouse_create(&(struct endpoint){"fleet", "ClickHouse", "http://127.0.0.1"},
                                "profd", &control.sources.fleet));
}

static bool ask(size_t question)
{
    AUTO_JSON json_t *params = json_loads(questions[question].params, 0, NULL);
    AUTO_JSON json_t *reply = NULL;
    AUTO_BUFFER struct buffer text = {0};

    json_object_update_new(params,
                           json_pack("{s:b, s:f, s:f}", "fleet", true, "since", scenario_seconds(0),
                                     "until", scenario_seconds(SECONDS(60))));
    if (error_dismiss(dispatch_call(&control, (struct rights){.full = true},
                                    method_named(questions[question].method), params, &reply)))
        return false;
    json_write(reply, &text);
    return json_get_number(reply, "samples") > 0;
}

static bool run(struct cursor input)
{
    size_t question = cursor_read(&input, uint8_t) % COUNT_OF(questions);

    transfer.answers = input;
    return ask(question);
}

static void sow(void)
{
    for (size_t question = 0; question < COUNT_OF(questions); question++) {
        AUTO_BUFFER struct buffer seed = {0};

        wire_put(&seed, uint8_t, question);
        transfer.seed = &seed;
        ask(question);
        transfer.seed = NULL;
        fuzz_sow(seed.at, seed.count);
    }
}

FUZZ_TARGET(fleet, run, sow, prepare)
