#include "fleet/clickhouse.h"

#include <ctype.h>

#include "base/compress.h"
#include "base/file.h"
#include "base/memory_budget.h"
#include "base/text.h"
#include "fleet/curl_library.h"
#include "fleet/refusal.h"

enum {
    CONNECT_SECONDS = 5,
    REQUEST_SECONDS = 120,
    MAX_UNBUDGETED_BYTES = 16 * MIB, /* shipping expects a few lines at most */
    MAX_CREDENTIALS_BYTES = 4096,
    /* Each row of an answer begins with it, because an error can follow rows that were fine. */
    ROW_MARK = 1,
};

/* A shard that is away must be an error, whatever the user's profile says. A row of `samples` holds
 * hundreds of values, so blocks of the usual size would take gigabytes, and miss every cache. */
#define SELECT_SETTINGS                                                                          \
    "skip_unavailable_shards=0&join_use_nulls=0&max_block_size=1024&wait_end_of_query=1&buffer_" \
    "size=16000000"

/* Success must mean that the shard has it, not that it is queued for the shard. */
#define INSERT_SETTINGS "insert_distributed_sync=1"

struct clickhouse {
    struct clickhouse_options options;
    struct curl_library curl;
};

struct session {
    const struct clickhouse *server;
    const struct curl_library *curl;
    struct watchdog watchdog;
    CURL *handle;
    struct buffer answer;
    struct error *given_up;
    bool lacks_tables;
    uint64_t sent_bytes;
};

static struct error *read_credentials(const char *path, char **credentials)
{
    AUTO_FREE char *text = file_read_text(path, MAX_CREDENTIALS_BYTES);

    if (!text)
        return error_from_errno("fleet-credentials: cannot read %s", path);

    char *line = text_trim_saved(text);
    if (!strchr(line, ':') || strpbrk(line, "\r\n"))
        return error_create(ERROR_INVALID,
                            "fleet-credentials: %s must have one line, USER:PASSWORD", path);
    *credentials = memory_copy_string(line);
    return NULL;
}

struct error *clickhouse_create(const struct clickhouse_options *options,
                                struct clickhouse **server)
{
    struct clickhouse made = {*options};
    AUTO_FREE char *credentials = NULL;

    if (options->credentials_path)
        TRY(read_credentials(options->credentials_path, &credentials));
    TRY(curl_library_load(&made.curl));
    *server = memory_copy(&made, sizeof made);
    return NULL;
}

void clickhouse_destroy(struct clickhouse *server)
{
    memory_free(server);
}

const struct clickhouse_options *clickhouse_options(const struct clickhouse *server)
{
    return &server->options;
}

struct session *session_open(const struct clickhouse *server, struct watchdog watchdog)
{
    struct session *session = memory_new(struct session);

    *session = (struct session){.server = server,
                                .curl = &server->curl,
                                .watchdog = watchdog,
                                .handle = server->curl.easy_init()};
    return session;
}

void session_close(struct session **session)
{
    if (!*session)
        return;
    (*session)->curl->easy_cleanup((*session)->handle);
    buffer_deinit(&(*session)->answer);
    memory_free(TAKE(*session));
}

void attachments_deinit(attachments *list)
{
    array_each (attachment, list)
        buffer_deinit(&attachment->rows);
    array_deinit(list);
}

static size_t on_bytes(const char *bytes, size_t one, size_t size_bytes, void *self)
{
    struct session *session = self;

    session->given_up = session->given_up ?: memory_budget_check(size_bytes);
    if (!session->given_up && !memory_meter() && session->answer.count > MAX_UNBUDGETED_BYTES)
        session->given_up = error_create(ERROR_LIMIT, "ClickHouse's answer is far too long");
    if (session->given_up)
        return 0;
    buffer_put(&session->answer, bytes, size_bytes);
    return size_bytes;
}

static int on_progress(void *self, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                       curl_off_t sent)
{
    struct session *session = self;

    session->given_up = session->given_up ?: session->watchdog.check(session->watchdog.context);
    return session->given_up != NULL;
}

static void put_parameter(struct buffer *url, const char *name, const char *value)
{
    buffer_printf(url, "&%s=", name);
    for (; *value; value++)
        buffer_printf(url, isalnum((unsigned char)*value) ? "%c" : "%%%02x", (unsigned char)*value);
}

static void begin_url(const struct session *session, const char *settings, struct buffer *url)
{
    const struct clickhouse_options *options = &session->server->options;

    buffer_printf(url, "%s?%s", options->url, settings);
    put_parameter(url, "database", options->database);
}

#define SET(option, value) session->curl->easy_setopt(session->handle, CURLOPT_##option, value)

static void set_usual_options(struct session *session)
{
    SET(NOSIGNAL, 1L);
    SET(PROXY, "");
    SET(USERAGENT, "profd/" PACKAGE_VERSION);
    SET(CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    SET(TIMEOUT, (long)REQUEST_SECONDS);
    SET(WRITEFUNCTION, on_bytes);
    SET(WRITEDATA, session);
    SET(XFERINFOFUNCTION, on_progress);
    SET(XFERINFODATA, session);
    SET(NOPROGRESS, 0L);
    if (session->server->options.ca_path)
        SET(CAINFO, session->server->options.ca_path);
}

static struct error *refuse(struct session *session, long status, const char *text,
                            const char *credentials)
{
    struct refusal refusal = refusal_read(status, text, credentials);

    session->lacks_tables = refusal.lacks_tables;
    return refusal.error;
}

/* The body has been set. `header` may be NULL. */
static struct error *perform(struct session *session, const char *url, const char *header)
{
    const struct clickhouse_options *options = &session->server->options;
    const struct curl_library *curl = session->curl;
    AUTO_FREE char *credentials = NULL;
    char problem[CURL_ERROR_SIZE] = "";
    long status = 0;

    session->answer.count = 0;
    session->lacks_tables = false;

    struct error *error = options->credentials_path
                              ? read_credentials(options->credentials_path, &credentials)
                              : NULL;
    struct curl_slist *headers = curl->slist_append(NULL, "Expect:");
    set_usual_options(session);
    SET(URL, url);
    SET(USERPWD, credentials);
    SET(ERRORBUFFER, problem);
    SET(HTTPHEADER, header ? curl->slist_append(headers, header) : headers);

    CURLcode result = error ? CURLE_OK : curl->easy_perform(session->handle);
    curl->easy_getinfo(session->handle, CURLINFO_RESPONSE_CODE, &status);
    curl->easy_reset(session->handle);
    curl->slist_free_all(headers);
    if (error || session->given_up)
        return error ?: TAKE(session->given_up);
    if (result != CURLE_OK)
        return error_create(ERROR_UNAVAILABLE, "cannot reach ClickHouse at %s: %s", options->url,
                            *problem ? problem : curl->easy_strerror(result));
    /* Nothing but a SELECT has anything to say when it succeeds. */
    if (status != 200 || (session->answer.count && session->answer.at[0] != ROW_MARK))
        return refuse(session, status, buffer_string(&session->answer), credentials);
    return NULL;
}

static struct error *post(struct session *session, struct buffer *url, const void *body,
                          size_t size_bytes, const char *header)
{
    SET(POSTFIELDSIZE_LARGE, (curl_off_t)size_bytes);
    SET(POSTFIELDS, body);
    return perform(session, buffer_string(url), header);
}

struct error *session_create_database(struct session *session)
{
    const struct clickhouse_options *options = &session->server->options;
    AUTO_FREE char *statement =
        memory_format("CREATE DATABASE IF NOT EXISTS %s", options->database);
    AUTO_BUFFER struct buffer url = {0};

    buffer_printf(&url, "%s", options->url);
    return post(session, &url, statement, strlen(statement), NULL);
}

struct error *session_execute(struct session *session, const char *statement)
{
    AUTO_BUFFER struct buffer url = {0};

    begin_url(session, "wait_end_of_query=1", &url);
    return post(session, &url, statement, strlen(statement), NULL);
}

struct error *session_insert(struct session *session, const char *table, const char *columns,
                             const struct buffer *rows)
{
    AUTO_FREE char *statement =
        memory_format("INSERT INTO %s (%s) FORMAT RowBinary", table, columns);
    AUTO_BUFFER struct buffer url = {0};
    AUTO_BUFFER struct buffer packed = {0};

    if (!rows->count)
        return NULL;
    begin_url(session, INSERT_SETTINGS, &url);
    put_parameter(&url, "query", statement);
    compress_gzip(rows, &packed);
    session->sent_bytes += packed.count;
    return post(session, &url, packed.at, packed.count, "Content-Encoding: gzip");
}

static curl_mimepart *add_field(const struct curl_library *curl, curl_mime *form, const char *name,
                                const void *bytes, size_t size_bytes)
{
    curl_mimepart *part = curl->mime_addpart(form);

    curl->mime_name(part, name);
    curl->mime_data(part, bytes, size_bytes);
    return part;
}

static struct error *post_form(struct session *session, const char *statement,
                               const attachments *attached)
{
    const struct curl_library *curl = session->curl;
    curl_mime *form = curl->mime_init(session->handle);
    AUTO_BUFFER struct buffer url = {0};

    begin_url(session, SELECT_SETTINGS, &url);
    put_parameter(&url, "query", statement);
    array_each (attachment, attached) {
        AUTO_FREE char *format = memory_format("%s_format", attachment->name);
        AUTO_FREE char *types = memory_format("%s_types", attachment->name);

        put_parameter(&url, format, "RowBinary");
        put_parameter(&url, types, attachment->type);
        curl->mime_filename(add_field(curl, form, attachment->name,
                                      attachment->rows.at ?: (uint8_t *)"", attachment->rows.count),
                            attachment->name);
    }
    SET(MIMEPOST, form);

    struct error *error = attached->count ? perform(session, buffer_string(&url), NULL)
                                          : post(session, &url, "", 0, NULL);
    curl->mime_free(form);
    return error;
}

struct error *row_is_impossible(const char *what)
{
    return error_create(ERROR_UNAVAILABLE,
                        "ClickHouse answers with an impossible %s (check that only profd writes to "
                        "the fleet's tables, or ask about another window)",
                        what);
}

struct error *session_select(struct session *session, const char *query,
                             const attachments *attached, row_taker *take, void *context)
{
    AUTO_FREE char *statement =
        memory_format("SELECT toUInt8(%d) AS row_mark, %s FORMAT RowBinary", ROW_MARK, query);

    TRY(post_form(session, statement, attached ?: &(attachments){0}));
    buffer_string(&session->answer);

    struct cursor rows = cursor_over(session->answer.at, session->answer.count);
    while (rows.left && rows.at[0] == ROW_MARK) {
        cursor_take(&rows, 1);

        struct error *error = memory_budget_check(0) ?: take(context, &rows);
        if (error && !rows.failed)
            return error;
        error_destroy(error);
    }
    if (rows.left)
        return refuse(session, 200, (const char *)rows.at, NULL);
    return rows.failed ? error_create(ERROR_UNAVAILABLE, "ClickHouse's answer broke off") : NULL;
}

bool session_lacks_tables(const struct session *session)
{
    return session->lacks_tables;
}

uint64_t session_sent_bytes(const struct session *session)
{
    return session->sent_bytes;
}
