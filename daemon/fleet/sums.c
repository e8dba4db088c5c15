#include "fleet/sums.h"

#include <inttypes.h>
#include <math.h>

#include "fleet/draw.h"
#include "fleet/tables.h"
#include "protocol/causes.h"
#include "protocol/when.h"

enum {
    MAX_FETCHED_ROWS = 50000,
    LEAST_THINNED_ROWS = 50000,
    LONG_WAITS = 5000,
};

/* It leaves room for what is estimated. */
#define MAX_TOTAL_WEIGHT 0x1p62

struct summing {
    struct sums *sums;
    struct conditions *conditions;
    struct sum_options options;
    struct dictionary *dictionary;
    struct buffer room;

    enum wire_rows which;
    uint64_t shown_rows;
    struct draw draw;   /* it has no condition if all stacks are fetched */
    const char *spared; /* SQL for the rows that the draw leaves exact, or NULL */

    /* Of the sums so far. The weight does not wrap, as ClickHouse's whole numbers would. */
    struct amount total;
    double total_weight;
    struct labels usual; /* the labels that are not kept apart */
};

static void summing_deinit(struct summing *summing)
{
    buffer_deinit(&summing->room);
    draw_deinit(&summing->draw);
}

static bool keeps(const struct summing *summing, enum label label)
{
    return summing->options.labels & LABEL_BIT(label);
}

static bool may_draw(const struct summing *summing)
{
    return !summing->options.without_stacks && !summing->options.whole;
}

static struct error *take_subject(void *self, struct cursor *row)
{
    struct summing *summing = self;

    uint64_t rows = cursor_read(row, uint64_t);
    uint32_t processes = (uint32_t)cursor_read(row, uint64_t), pid = cursor_read(row, uint32_t);
    const char *comm = wire_take_text(row, &summing->room);
    summing->shown_rows = summing->which == ROWS_ALL ? rows : summing->shown_rows;
    summing->sums->processes = processes;
    if (keeps(summing, LABEL_TASK))
        return NULL;
    summing->usual.of[LABEL_TASK] = dictionary_add_task(
        summing->dictionary, (struct task){.key.pid = processes == 1 ? pid : TASK_POOLED});
    summing->usual.of[LABEL_COMM] =
        dictionary_add_string(summing->dictionary, processes == 1 ? comm : "");
    return NULL;
}

static void put_join(struct summing *summing, const char *columns, struct buffer *out)
{
    buffer_printf(out,
                  ") AS summed ANY LEFT JOIN (SELECT id AS kept%s FROM labels WHERE %s) AS named "
                  "USING kept",
                  columns, buffer_string(&summing->conditions->hours));
}

static void put_and_shown(struct summing *summing, struct buffer *out)
{
    if (summing->conditions->shown.count)
        buffer_printf(out, " AND %s", buffer_string(&summing->conditions->shown));
}

static struct error *take_count(void *count, struct cursor *row)
{
    *(uint64_t *)count = cursor_read(row, uint64_t);
    return NULL;
}

static struct error *choose_rows(struct summing *summing, struct session *session)
{
    AUTO_BUFFER struct buffer query = {0};

    if (!summing->options.takes_thinned_rows)
        return NULL;
    buffer_printf(&query, "count()");
    conditions_put_rows(summing->conditions, ROWS_THINNED, "class", &query);
    put_and_shown(summing, &query);
    TRY(session_select(session, buffer_string(&query), &summing->conditions->attached, take_count,
                       &summing->shown_rows));
    summing->which = summing->shown_rows >= LEAST_THINNED_ROWS ? ROWS_THINNED : ROWS_ALL;
    return NULL;
}

/* Counts the rows, to tell whether to draw, and the processes, unless the sums will have them. */
static struct error *read_subject(struct summing *summing, struct session *session)
{
    struct conditions *conditions = summing->conditions;
    bool is_thinned = summing->which == ROWS_THINNED;
    AUTO_BUFFER struct buffer query = {0};

    if (keeps(summing, LABEL_TASK) && !may_draw(summing))
        return NULL;

    /* Where whole buckets are selected, their rows need not be read, unless one process has them
     * all. */
    if (!conditions->labels.count && !conditions->shown.count) {
        AUTO_FREE char *buckets = conditions_for(conditions, ROWS_ALL);
        AUTO_FREE char *quick = memory_format(
            "%s, uniqExactArray(processes), toUInt32(0), '' FROM samples%s WHERE %s",
            is_thinned ? "count()" : "sum(length(classes))", is_thinned ? "" : " FINAL", buckets);

        TRY(session_select(session, quick, &conditions->attached, take_subject, summing));
        if (summing->sums->processes != 1 || keeps(summing, LABEL_TASK))
            return NULL;
    }
    buffer_printf(&query, "sum(many), uniqExact(process), any(pid), argMax(comm, many)"
                          " FROM (SELECT label AS kept, count() AS many");
    conditions_put_rows(conditions,
                        is_thinned && !conditions->shown.count ? ROWS_PROCESSES : summing->which,
                        "label", &query);
    put_and_shown(summing, &query);
    buffer_printf(&query, " GROUP BY kept");
    put_join(summing, ", process, pid, comm", &query);
    return session_select(session, buffer_string(&query), &summing->conditions->attached,
                          take_subject, summing);
}

static struct error *take_id(void *ids, struct cursor *row)
{
    wire_put((struct buffer *)ids, uint64_t, cursor_read(row, uint64_t));
    return NULL;
}

/* A row that is drawn stands for other waits too, so these are fetched beside the draw. */
static struct error *find_long_waits(struct summing *summing, struct session *session)
{
    AUTO_BUFFER struct buffer query = {0};
    AUTO_BUFFER struct buffer ids = {0};

    buffer_printf(&query, "kept FROM (SELECT label AS kept, sum(toFloat64(weight)) AS heft");
    conditions_put_rows(summing->conditions, summing->which, "label weight", &query);
    put_and_shown(summing, &query);
    buffer_printf(&query, " GROUP BY kept");
    put_join(summing, ", episode", &query);
    buffer_printf(&query, " WHERE episode != 0 ORDER BY heft DESC LIMIT %d", LONG_WAITS);
    TRY(session_select(session, buffer_string(&query), &summing->conditions->attached, take_id,
                       &ids));
    buffer_put(conditions_attach(summing->conditions, "long_waits", "UInt64"), ids.at, ids.count);
    summing->spared = "label IN long_waits";
    return NULL;
}

static void put_what(struct summing *summing, struct buffer *out)
{
    const char *shown = buffer_string(&summing->conditions->shown),
               *drawn = buffer_string(&summing->draw.condition);
    AUTO_FREE char *class = memory_format("toUInt64(class) * %d + %d", ID_TAGS, ID_CLASS);

    if (*shown)
        buffer_printf(out, "if(%s, ", shown);
    if (*drawn)
        buffer_printf(out, "if(%s, stack, %s)", drawn, class);
    else
        buffer_printf(out, "%s", summing->options.without_stacks ? class : "stack");
    if (*shown)
        buffer_printf(out, ", toUInt64(class) * %d + %d)", ID_TAGS, ID_HIDDEN_CLASS);
    buffer_printf(out, " AS what");
}

/* By step, by `what`, by absent host, and by the id of the labels if any are kept. What was not
 * drawn needs no labels. */
static void put_inner_query(struct summing *summing, struct buffer *out)
{
    uint32_t unit = summing->sums->weight_unit;
    AUTO_BUFFER struct buffer columns = {0};

    put_what(summing, &columns);
    if (summing->options.labels && summing->draw.condition.count)
        buffer_printf(&columns, ", if(what %% %d = %d, toUInt64(0), label) AS kept", ID_TAGS,
                      ID_CLASS);
    else if (summing->options.labels)
        buffer_printf(&columns, ", label AS kept");
    if (summing->spared)
        buffer_printf(&columns, ", %s AS spared", summing->spared);
    if (summing->options.tells_absent_hosts)
        buffer_printf(&columns,
                      ", if(host IN absent_hosts, host, '') AS absent, max(until_ms) AS ended");
    buffer_printf(
        &columns,
        ", sum(hits) AS all_hits, sum(intDiv(weight, %" PRIu32 ")) AS all_weight,"
        " sum(toFloat64(weight)) AS heft, sum(toFloat64(spread) * weight * weight) AS variance",
        unit);
    if (summing->options.step_ms)
        buffer_printf(&columns, ", intDiv(since_ms, %" PRId64 ") AS step",
                      summing->options.step_ms);
    buffer_printf(out, "SELECT %s", buffer_string(&columns));
    conditions_put_rows(summing->conditions, summing->which, buffer_string(&columns), out);
    buffer_printf(out, " GROUP BY what%s%s%s%s", summing->spared ? ", spared" : "",
                  summing->options.tells_absent_hosts ? ", absent" : "",
                  summing->options.labels ? ", kept" : "",
                  summing->options.step_ms ? ", step" : "");
}

static struct error *check_sum(const struct summing *summing, const struct sum *sum)
{
    struct amount amount = sum->amount, total = summing->total;

    if (sum->step < 0 || sum->step > WHEN_MAX_MS / (summing->options.step_ms ?: 1))
        return row_is_impossible("time");
    if (amount.variance < 0 || !isfinite(total.variance + amount.variance))
        return row_is_impossible("variance");
    if (amount.samples > INT64_MAX - total.samples)
        return row_is_impossible("number of samples");
    return NULL;
}

static struct error *take_sum(void *self, struct cursor *row)
{
    struct summing *summing = self;
    struct labels labels = summing->usual;
    double unit = summing->sums->weight_unit;
    struct sum sum = {0};

    sum.amount.samples = cursor_read(row, uint64_t);
    sum.amount.weight = cursor_read(row, uint64_t);
    summing->total_weight += fmax(cursor_read(row, double) / unit, (double)sum.amount.weight);
    sum.amount.variance = cursor_read(row, double) / unit / unit;
    sum.what = cursor_read(row, uint64_t);
    sum.is_spared = summing->spared && cursor_read(row, uint8_t);
    sum.step = summing->options.step_ms ? cursor_read(row, int64_t) : 0;
    if (summing->options.tells_absent_hosts)
        sum.absent_host =
            dictionary_add_string(summing->dictionary, wire_take_text(row, &summing->room));
    if (keeps(summing, LABEL_TASK)) {
        struct task task = {.key.boot = cursor_read(row, uint64_t)};

        task.key.exec_count = cursor_read(row, uint32_t);
        task.key.pid = cursor_read(row, uint32_t);
        labels.of[LABEL_TASK] = dictionary_add_task(summing->dictionary, task);
    }
    for (enum label label = 0; label < LABEL_COUNT; label++) {
        if (!wire_label_column(label) || !keeps(summing, label))
            continue;
        labels.of[label] =
            label_infos[label].type == LABEL_IS_STRING
                ? dictionary_add_string(summing->dictionary, wire_take_text(row, &summing->room))
                : cursor_read(row, uint32_t);
    }
    sum.until_ms = summing->options.tells_absent_hosts ? cursor_read(row, int64_t) : 0;
    /* Reports index tables by it, and a newer profd may know more. */
    if (labels.of[LABEL_CAUSE] >= CAUSE_COUNT)
        labels.of[LABEL_CAUSE] = CAUSE_OTHER;
    TRY(check_sum(summing, &sum));
    amount_add(&summing->total, sum.amount);
    sum.labels = dictionary_add_labels(summing->dictionary, &labels);
    array_push(&summing->sums->rows, sum);
    return NULL;
}

static struct error *read_rows(struct summing *summing, struct session *session)
{
    AUTO_BUFFER struct buffer kept = {0};
    AUTO_BUFFER struct buffer query = {0};

    buffer_printf(&kept, "%s", keeps(summing, LABEL_TASK) ? ", process, exec_count, pid" : "");
    for (enum label label = 0; label < LABEL_COUNT; label++) {
        if (wire_label_column(label) && keeps(summing, label))
            buffer_printf(&kept, ", %s", wire_label_column(label));
    }

    AUTO_FREE char *keys = memory_format(
        "what%s%s%s%s", summing->spared ? ", spared" : "", summing->options.step_ms ? ", step" : "",
        summing->options.tells_absent_hosts ? ", absent" : "", buffer_string(&kept));
    buffer_printf(&query, "sum(all_hits), sum(all_weight), sum(heft), sum(variance), %s%s FROM (",
                  keys, summing->options.tells_absent_hosts ? ", max(ended)" : "");
    put_inner_query(summing, &query);
    if (kept.count)
        put_join(summing, buffer_string(&kept), &query);
    buffer_printf(&query, "%s GROUP BY %s", kept.count ? "" : ")", keys);
    return session_select(session, buffer_string(&query), &summing->conditions->attached, take_sum,
                          summing);
}

/* A large fleet's waits reach 146 years of threads' time within a day. */
static struct error *read_rows_in_a_unit_that_fits(struct summing *summing, struct session *session)
{
    TRY(read_rows(summing, session));
    if (summing->total_weight > MAX_TOTAL_WEIGHT && kind_is_time(summing->conditions->kind)) {
        summing->sums->weight_unit = 1000;
        summing->sums->rows.count = 0;
        summing->total = (struct amount){0};
        summing->total_weight = 0;
        TRY(read_rows(summing, session));
    }
    if (summing->total_weight > MAX_TOTAL_WEIGHT)
        return error_create(
            ERROR_LIMIT,
            "the fleet's total is too large to count (ask about a shorter window, or fewer hosts)");
    return NULL;
}

struct error *sums_read(struct sums *sums, struct session *session, struct conditions *conditions,
                        struct sum_options options, struct dictionary *dictionary)
{
    CLEANUP(summing_deinit)
    struct summing summing = {
        .sums = sums, .conditions = conditions, .options = options, .dictionary = dictionary};

    *sums = (struct sums){.weight_unit = 1};
    TRY(tables_keep_stored_labels(session, &summing.options.labels));
    TRY(choose_rows(&summing, session));
    TRY(read_subject(&summing, session));

    bool draws = may_draw(&summing) && summing.shown_rows > MAX_FETCHED_ROWS;
    if (draws && keeps(&summing, LABEL_EPISODE))
        TRY(find_long_waits(&summing, session));
    if (draws)
        TRY(draw_make(&summing.draw, session, conditions, summing.which, summing.shown_rows,
                      summing.spared));
    TRY(read_rows_in_a_unit_that_fits(&summing, session));
    if (draws)
        draw_reweigh(&summing.draw, sums, dictionary);
    sums->are_thinned = draws || summing.which == ROWS_THINNED;
    return NULL;
}
