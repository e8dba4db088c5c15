#include "push/profile_exporter.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>
#include <xxhash.h>

#include "base/compress.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"

/* A receiver that is new gets no more of the past than shows at once that it works. */
#define FIRST_HISTORY_MS (60 * MS_PER_S)

enum {
    HTTP_TOO_LARGE = 413
};

struct profile_exporter {
    struct exporter exporter;
    const struct push_protocol *protocol;
    struct endpoint endpoint;
    char *url;
    unsigned kinds;

    /* How much of a bucket has been answered. It outlasts a failure, and the batch. */
    struct progress {
        int64_t bucket;
        size_t rows;
        unsigned requests;
        struct error *refusal; /* of the first part that was refused */
    } progress;

    uint64_t last_warning; /* its hash */
};

/* The rows of one kind whose labels are the same, as the receiver sees them. */
struct series {
    enum profile_kind kind;
    struct buffer labels;
    row_list rows;
};

/* A bucket's rows, by series. Their order follows from the stored one, so it is the same when the
 * bucket is read again, even with better names. */
struct lineup {
    const struct batch *batch;
    const struct batch_bucket *bucket;
    ARRAY(struct series) series;
    size_t row_count;
};

static void lineup_deinit(struct lineup *lineup)
{
    array_each (series, &lineup->series) {
        buffer_deinit(&series->labels);
        array_deinit(&series->rows);
    }
    array_deinit(&lineup->series);
}

static void line_up_kind(struct lineup *lineup, const struct push_protocol *protocol,
                         enum profile_kind kind)
{
    CLEANUP(pool_clear) struct pool known = {0};
    size_t first = lineup->series.count;

    /* By labels: how many series there are up to their own, or 0. */
    AUTO_FREE size_t *ranks = memory_alloc(lineup->batch->dictionary.labels.count, sizeof *ranks);

    array_each (row, &lineup->bucket->rows[kind]) {
        size_t *rank = &ranks[row->key.labels];
        AUTO_BUFFER struct buffer labels = {0};

        if (!*rank) {
            protocol->put_series(lineup->batch, row->key.labels, kind, &labels);
            *rank = first + pool_intern(&known, labels.at, labels.count) + 1;
        }
        if (*rank > lineup->series.count) {
            array_push(&lineup->series, (struct series){kind, labels});
            labels = (struct buffer){0};
        }
        array_push(&lineup->series.at[*rank - 1].rows, *row);
        lineup->row_count++;
    }
}

/* Of so many rows, from where the progress stands. */
static void cut_pieces(const struct lineup *lineup, const struct progress *progress, size_t count,
                       struct parcel *parcel)
{
    size_t begin = 0;

    array_each (series, &lineup->series) {
        size_t end = begin + series->rows.count;
        size_t from = MAX(begin, progress->rows), to = MIN(end, progress->rows + count);

        if (from < to) {
            uint64_t identity[] = {lineup->batch->stretch.run,
                                   (uint64_t)lineup->bucket->id,
                                   series->kind,
                                   from - begin,
                                   to - begin,
                                   XXH3_64bits(series->labels.at, series->labels.count)};
            XXH128_hash_t hash = XXH3_128bits(identity, sizeof identity);
            struct piece piece = {.kind = series->kind,
                                  .series = cursor_over(series->labels.at, series->labels.count),
                                  .rows = series->rows.at + (from - begin),
                                  .count = to - from,
                                  .continuation = from > begin ? progress->requests : 0};

            memcpy(piece.id, &hash, sizeof piece.id);
            array_push(&parcel->pieces, piece);
        }
        begin = end;
    }
}

/* Returns its size without compression. */
static size_t encode(const struct profile_exporter *self, const struct lineup *lineup, size_t count,
                     struct buffer *body)
{
    struct parcel parcel = {&lineup->batch->dictionary, lineup->bucket->span};

    cut_pieces(lineup, &self->progress, count, &parcel);

    size_t plain_bytes = self->protocol->encode(&parcel, body);
    array_deinit(&parcel.pieces);
    return plain_bytes;
}

/* These are about the settings, and say nothing of the bucket, which can wait until those are
 * mended. Gives a copy, or NULL for any other answer. */
static char *remedy_for(const struct profile_exporter *self, const struct post_reply *reply)
{
    const char *setting = self->endpoint.setting;
    long status = reply->status;

    if (status == 401 || status == 403 || status == 407)
        return memory_format(" (check %s-credentials and %s-headers)", setting, setting);
    if (status / 100 == 3)
        return memory_format(" (redirects are not followed: set %s-url to the new place)", setting);
    if (status == 404 || status == 405 || status == 415 ||
        (status / 100 == 2 && reply->is_web_page))
        return memory_format(" (check %s-url, and that the receiver takes profiles at %s)", setting,
                             self->protocol->path);
    return NULL;
}

static void note_warning(struct profile_exporter *self, const char *warning)
{
    uint64_t hash = hash_text(warning, 0);

    if (*warning && hash != self->last_warning)
        log_warning("%s warns: %s", self->endpoint.name, warning);
    self->last_warning = *warning ? hash : self->last_warning;
}

/* The error is ERROR_CORRUPT if the request is not to be repeated. */
static struct error *judge(struct profile_exporter *self, const struct post_reply *reply,
                           bool *is_too_old)
{
    const char *name = self->endpoint.name;
    AUTO_FREE char *remedy = remedy_for(self, reply);
    bool is_success = reply->status / 100 == 2 && !remedy;
    struct cursor body = cursor_over(reply->body.at, reply->body.count);
    struct push_answer answer = {0};

    self->protocol->read_answer(is_success, body, &answer);
    if (!is_success && !answer.message.count)
        buffer_put(&answer.message, body.at, body.left);

    AUTO_FREE char *said = secrets_quote(&reply->secrets, buffer_string(&answer.message));
    buffer_deinit(&answer.message);
    *is_too_old = answer.is_too_old;
    if (is_success && answer.rejected_profiles)
        return error_create(ERROR_CORRUPT, "%s rejects %" PRIu64 " of its profiles: %s", name,
                            answer.rejected_profiles, said);
    if (is_success) {
        note_warning(self, said);
        return NULL;
    }
    return error_create(
        remedy || self->protocol->is_worth_retry(reply->status) ? ERROR_UNAVAILABLE : ERROR_CORRUPT,
        "%s answers %ld%s%s%s", name, reply->status, *said ? ": " : "", said, remedy ?: "");
}

static struct error *post(struct profile_exporter *self, const struct buffer *body,
                          struct receipt *receipt, struct post_reply **reply)
{
    AUTO_BUFFER struct buffer packed = {0};

    if (self->protocol->compresses_body) {
        compress_gzip(body, &packed);
        body = &packed;
    }
    TRY(http_client_post(
        self->exporter.http,
        &(struct post){self->url, self->protocol->headers, cursor_over(body->at, body->count)},
        reply));
    receipt->sent_bytes += body->count;
    return NULL;
}

/* Either the progress grows, or `max_rows` shrinks, or the rest of the bucket cannot be sent now.
 */
static struct error *send_part(struct profile_exporter *self, const struct lineup *lineup,
                               size_t *max_rows, struct receipt *receipt)
{
    struct progress *progress = &self->progress;
    size_t count = MIN(lineup->row_count - progress->rows, *max_rows);
    AUTO_BUFFER struct buffer body = {0};
    size_t plain_bytes = encode(self, lineup, count, &body);
    bool can_split = count > 1, is_too_old = false;
    struct post_reply *reply = NULL;

    if (!can_split || plain_bytes <= self->protocol->max_bytes)
        TRY(post(self, &body, receipt, &reply));
    if (!reply || (can_split && reply->status == HTTP_TOO_LARGE)) {
        *max_rows = (count + 1) / 2;
        return NULL;
    }

    struct error *error = judge(self, reply, &is_too_old);
    int64_t oldest_ms = clock_wall_ms() - self->protocol->usual_window_ms;
    if (error && error->code != ERROR_CORRUPT)
        return error;
    if (is_too_old && lineup->bucket->span.since_ms < oldest_ms)
        receipt->too_old_before_ms = oldest_ms;
    if (progress->refusal)
        error_destroy(error);
    else
        progress->refusal = error;

    /* A receiver that finds one row too large would be asked about each of the others in vain. */
    progress->rows = reply->status == HTTP_TOO_LARGE ? lineup->row_count : progress->rows + count;
    progress->requests++;
    return NULL;
}

static struct error *send_bucket(struct exporter *exporter, struct batch *batch, size_t first,
                                 struct receipt *receipt)
{
    struct profile_exporter *self = (struct profile_exporter *)exporter;
    struct progress *progress = &self->progress;
    size_t max_rows = self->protocol->max_rows;
    CLEANUP(lineup_deinit) struct lineup lineup = {batch, &batch->buckets.at[first]};

    receipt->bucket_count = 1;
    if (progress->bucket != lineup.bucket->id) {
        error_destroy(progress->refusal);
        *progress = (struct progress){lineup.bucket->id};
    }
    for (enum profile_kind kind = 0; kind < PROFILE_KIND_COUNT; kind++) {
        if (self->kinds & 1U << kind)
            line_up_kind(&lineup, self->protocol, kind);
    }
    while (progress->rows < lineup.row_count && !receipt->too_old_before_ms)
        TRY(send_part(self, &lineup, &max_rows, receipt));
    return receipt->too_old_before_ms ? NULL : TAKE(progress->refusal);
}

static void destroy(struct exporter *exporter)
{
    struct profile_exporter *self = (struct profile_exporter *)exporter;

    http_client_close(exporter->http);
    error_destroy(self->progress.refusal);
    memory_free(self->url);
    memory_free(self);
}

/* People give either the server's address, or the whole URL. */
static char *url_with_path(const char *url, const char *path)
{
    size_t length = strlen(url);

    while (url[length - 1] == '/')
        length--;

    AUTO_FREE char *bare = memory_format("%.*s", (int)length, url);
    return memory_format("%s%s", bare, text_ends_with(bare, path) ? "" : path);
}

struct error *profile_exporter_create(const struct push_protocol *protocol,
                                      const struct endpoint *endpoint, unsigned kinds,
                                      struct exporter **exporter)
{
    static const struct exporter_ops ops = {.send = send_bucket, .destroy = destroy};
    struct endpoint prepared = *endpoint;

    TRY(endpoint_prepare(&prepared));

    struct profile_exporter *self = memory_new(struct profile_exporter);
    *self = (struct profile_exporter){.protocol = protocol,
                                      .endpoint = prepared,
                                      .url = url_with_path(endpoint->url, protocol->path),
                                      .kinds = kinds};
    /* The cursor is not the URL's: a collector that has moved has the same history behind it. */
    self->exporter = (struct exporter){.ops = &ops,
                                       .http = http_client_open(&self->endpoint),
                                       .cursor_name = endpoint->setting,
                                       .first_ms = clock_wall_ms() - FIRST_HISTORY_MS};
    *exporter = &self->exporter;
    return NULL;
}
