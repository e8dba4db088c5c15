#include "fleet/sums.h"

#include <inttypes.h>
#include <math.h>

#include "fleet/wire.h"
#include "protocol/causes.h"
#include "protocol/when.h"

enum {
    MAX_WHOLE_STACKS = 50000,
    /* The heavy stacks are looked for among about so many rows. */
    SURVEYED_ROWS = 1000000,
};

struct summing {
    struct sums *sums;
    struct conditions *conditions;
    struct sum_options options;
    struct dictionary *dictionary;
    struct buffer room;

    uint64_t shown_rows;
    struct amount total; /* of the sums so far */
    struct labels usual; /* the labels that are not kept apart */
};

static void summing_deinit(struct summing *summing)
{
    buffer_deinit(&summing->room);
}

static bool keeps(const struct summing *summing, enum label label)
{
    return summing->options.labels & LABEL_BIT(label);
}

static bool may_fold(const struct summing *summing)
{
    return !summing->options.without_stacks && !summing->options.whole;
}

static struct error *take_subject(void *self, struct cursor *row)
{
    struct summing *summing = self;

    summing->shown_rows = cursor_read(row, uint64_t);

    uint32_t processes = (uint32_t)cursor_read(row, uint64_t), pid = cursor_read(row, uint32_t);
    const char *comm = wire_take_text(row, &summing->room);
    if (keeps(summing, LABEL_TASK))
        return NULL;
    summing->usual.of[LABEL_TASK] = dictionary_add_task(
        summing->dictionary, (struct task){.key.pid = processes == 1 ? pid : TASK_POOLED});
    summing->usual.of[LABEL_COMM] =
        dictionary_add_string(summing->dictionary, processes == 1 ? comm : "");
    summing->sums->pooled_processes = processes == 1 ? 0 : processes;
    return NULL;
}

static void put_join(struct summing *summing, const char *columns, struct buffer *out)
{
    buffer_printf(out,
                  ") AS summed ANY LEFT JOIN (SELECT id AS label%s FROM labels WHERE %s) AS named "
                  "USING label",
                  columns, buffer_string(&summing->conditions->hours));
}

static void put_and_shown(struct summing *summing, struct buffer *out)
{
    if (summing->conditions->shown.count)
        buffer_printf(out, " AND %s", buffer_string(&summing->conditions->shown));
}

/* Counts the rows, to tell whether to fold, and the processes, unless the sums will have them. */
static struct error *read_subject(struct summing *summing, struct session *session)
{
    struct conditions *conditions = summing->conditions;
    AUTO_BUFFER struct buffer query = {0};

    if (keeps(summing, LABEL_TASK) && !may_fold(summing))
        return NULL;

    /* Where whole buckets are selected, their rows need not be read, unless one process has them
     * all. */
    if (!conditions->labels.count && !conditions->shown.count) {
        AUTO_FREE char *quick = memory_format("sum(length(classes)), uniqExactArray(processes), "
                                              "toUInt32(0), '' FROM samples FINAL WHERE %s",
                                              buffer_string(&conditions->buckets));

        TRY(session_select(session, quick, &conditions->attached, take_subject, summing));
        if (summing->sums->pooled_processes || keeps(summing, LABEL_TASK))
            return NULL;
    }
    buffer_printf(&query, "sum(many), uniqExact(process), any(pid), argMax(comm, many)"
                          " FROM (SELECT label, count() AS many");
    conditions_put_rows(summing->conditions, "label", 1, &query);
    put_and_shown(summing, &query);
    buffer_printf(&query, " GROUP BY label");
    put_join(summing, ", process, pid, comm", &query);
    return session_select(session, buffer_string(&query), &summing->conditions->attached,
                          take_subject, summing);
}

static bool folds(const struct summing *summing)
{
    return may_fold(summing) && summing->shown_rows > MAX_WHOLE_STACKS;
}

static struct error *find_heavy_stacks(struct summing *summing, struct session *session)
{
    AUTO_BUFFER struct buffer query = {0};

    if (!folds(summing))
        return NULL;
    buffer_printf(&query, "stack");
    conditions_put_rows(summing->conditions, "stack weight",
                        summing->shown_rows / SURVEYED_ROWS + 1, &query);
    put_and_shown(summing, &query);
    buffer_printf(&query, " GROUP BY stack ORDER BY sum(weight) DESC LIMIT %d", MAX_WHOLE_STACKS);
    return conditions_attach_ids(summing->conditions, session, "heavy_stacks",
                                 buffer_string(&query));
}

static void put_shown_what(struct summing *summing, struct buffer *out)
{
    if (summing->options.without_stacks)
        buffer_printf(out, "toUInt64(class) * %d + %d", ID_TAGS, ID_CLASS);
    else
        buffer_printf(out, "%s",
                      folds(summing) ? "if(stack IN heavy_stacks, stack, leaf)" : "stack");
}

/* By step, by `what`, and by the id of the labels if any are kept. */
static void put_inner_query(struct summing *summing, struct buffer *out)
{
    const char *shown = buffer_string(&summing->conditions->shown);
    const char *label = summing->options.labels ? ", label" : "";
    AUTO_BUFFER struct buffer columns = {0};

    if (*shown)
        buffer_printf(&columns, "if(%s, ", shown);
    put_shown_what(summing, &columns);
    if (*shown)
        buffer_printf(&columns, ", toUInt64(class) * %d + %d)", ID_TAGS, ID_HIDDEN_CLASS);
    buffer_printf(&columns,
                  " AS what%s, sum(hits) AS all_hits, sum(weight) AS all_weight,"
                  " sum(toFloat64(spread) * weight * weight) AS variance",
                  label);
    if (summing->options.step_ms)
        buffer_printf(&columns, ", intDiv(since_ms, %" PRId64 ") AS step",
                      summing->options.step_ms);
    buffer_printf(out, "SELECT %s", buffer_string(&columns));
    conditions_put_rows(summing->conditions, buffer_string(&columns), 1, out);
    buffer_printf(out, " GROUP BY what%s%s", label, summing->options.step_ms ? ", step" : "");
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
    /* 584 years of threads' time, which a large fleet's waits do reach. */
    if (amount.weight > UINT64_MAX - total.weight)
        return error_create(ERROR_LIMIT, "the fleet's total is too large to count (ask about a "
                                         "shorter window, or fewer hosts)");
    return NULL;
}

static struct error *take_sum(void *self, struct cursor *row)
{
    struct summing *summing = self;
    struct labels labels = summing->usual;
    struct sum sum = {0};

    sum.amount.samples = cursor_read(row, uint64_t);
    sum.amount.weight = cursor_read(row, uint64_t);
    sum.amount.variance = cursor_read(row, double);
    sum.what = cursor_read(row, uint64_t);
    sum.step = summing->options.step_ms ? cursor_read(row, int64_t) : 0;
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

    AUTO_FREE char *keys =
        memory_format("what%s%s", summing->options.step_ms ? ", step" : "", buffer_string(&kept));
    buffer_printf(&query, "sum(all_hits), sum(all_weight), sum(variance), %s FROM (", keys);
    put_inner_query(summing, &query);
    if (kept.count)
        put_join(summing, buffer_string(&kept), &query);
    buffer_printf(&query, "%s GROUP BY %s", kept.count ? "" : ")", keys);
    return session_select(session, buffer_string(&query), &summing->conditions->attached, take_sum,
                          summing);
}

struct error *sums_read(struct sums *sums, struct session *session, struct conditions *conditions,
                        struct sum_options options, struct dictionary *dictionary)
{
    CLEANUP(summing_deinit)
    struct summing summing = {
        .sums = sums, .conditions = conditions, .options = options, .dictionary = dictionary};

    *sums = (struct sums){0};
    TRY(read_subject(&summing, session));
    TRY(find_heavy_stacks(&summing, session));
    return read_rows(&summing, session);
}
