#include "fleet/delivery.h"

#include <inttypes.h>
#include <sys/param.h>
#include <xxhash.h>

#include "base/hash.h"
#include "fleet/wire.h"
#include "profile/cut.h"

enum {
    ROWS_PER_PART = 256,
    /* 16 MiB. Beyond that they are forgotten, and sent again. */
    MAX_SENT_WORDS = 1 << 20,
};

/* In the order in which they are sent. */
enum {
    FRAMES_TABLE,
    STACKS_TABLE,
    LABELS_TABLE,
    SAMPLES_TABLE,
    TABLES
};

static const struct {
    const char *name, *columns;
} tables[TABLES] = {
    {"frames", "hour, sender, id, name, file, line, flags, cut, code, identity, path"},
    {"stacks", "hour, sender, id, frame_ids"},
    {"labels", "hour, sender, id, process, exec_count, pid, line"}, /* and the labels' own */
    {"samples", "hour, sender, kind, since_ms, bucket, part, until_ms, host, tags, frequency_hz, "
                "counters, processes, label_ids, stack_ids, classes, counts, weights, spreads"},
};

struct delivery {
    const struct batch *batch;
    const struct dictionary *dictionary;
    struct sent_words *sent;
    uint32_t labels; /* those that are sent */
    struct table new_ids;
    struct table stored_keys; /* hashes, of the rows of `samples` that are there already */
    struct buffer rows[TABLES], word;

    /* By the dictionary's ids. */
    uint64_t *frame_ids, *stack_ids, *label_ids;
    uint8_t *cut_of;
};

void sent_words_forget(struct sent_words *sent)
{
    table_clear(&sent->ids);
    *sent = (struct sent_words){.ids = TABLE_OF(uint64_t), .nonce = arc4random()};
}

static struct error *take_count(void *count, struct cursor *row)
{
    *(uint64_t *)count = cursor_read(row, uint64_t);
    return NULL;
}

struct error *sent_words_check(struct session *session, const struct sent_words *sent,
                               bool *are_lost)
{
    AUTO_BUFFER struct buffer query = {0};
    uint64_t found = TABLES;

    buffer_printf(&query, "uniqExact(id) FROM (");
    for (size_t table = 0; table < WORD_TABLES; table++)
        buffer_printf(&query, "%sSELECT id FROM %s WHERE hour = %" PRIu32 " AND id = %" PRIu64,
                      table ? " UNION ALL " : "", tables[table].name, sent->hour,
                      sent->canaries[table]);
    buffer_printf(&query,
                  " UNION ALL SELECT toUInt64(0) AS id FROM samples WHERE hour = %" PRIu32
                  " AND sender = %" PRIu32 " AND kind IN ('cpu', 'wall') AND since_ms = %" PRId64
                  ")",
                  sent->hour, sent->sender, sent->since_ms);
    if (sent->since_ms)
        TRY(session_select(session, buffer_string(&query), NULL, take_count, &found));
    *are_lost = found < TABLES;
    return NULL;
}

static void delivery_deinit(struct delivery *delivery)
{
    for (size_t table = 0; table < TABLES; table++)
        buffer_deinit(&delivery->rows[table]);
    buffer_deinit(&delivery->word);
    table_clear(&delivery->new_ids);
    table_clear(&delivery->stored_keys);
    memory_free(delivery->frame_ids);
    memory_free(delivery->stack_ids);
    memory_free(delivery->label_ids);
    memory_free(delivery->cut_of);
}

static struct buffer *begin_row(struct delivery *delivery, size_t table)
{
    wire_put(&delivery->rows[table], uint32_t, delivery->sent->hour);
    wire_put(&delivery->rows[table], uint32_t, delivery->sent->sender);
    return &delivery->rows[table];
}

/* Begins its row, unless the partition has it. */
static struct buffer *begin_entry(struct delivery *delivery, size_t table, uint64_t id)
{
    uint32_t known = delivery->new_ids.count;

    if (table_find(&delivery->sent->ids, &id) || table_intern(&delivery->new_ids, &id) < known)
        return NULL;
    wire_put(begin_row(delivery, table), uint64_t, id);
    return &delivery->rows[table];
}

/* Its columns are in `word`, and their hash is its id. */
static uint64_t end_entry(struct delivery *delivery, size_t table, enum id_tag tag)
{
    uint64_t id = wire_tag(XXH3_64bits(delivery->word.at, delivery->word.count), tag);
    struct buffer *row = begin_entry(delivery, table, id);

    if (row)
        buffer_put(row, delivery->word.at, delivery->word.count);
    delivery->word.count = 0;
    return id;
}

static void put_string(struct delivery *delivery, uint32_t string)
{
    wire_put_text(&delivery->word, dictionary_string(delivery->dictionary, string));
}

static uint64_t add_frame(struct delivery *delivery, const struct frame *frame, uint32_t first_line)
{
    const struct code *code = dictionary_code(delivery->dictionary, frame->code);
    struct buffer *out = &delivery->word;

    put_string(delivery, frame->name);
    put_string(delivery, frame->file);
    wire_put(out, uint32_t, frame->line);
    wire_put(out, uint8_t, frame->flags);
    wire_put(out, uint8_t, code->kind == CODE_CUT ? frame->address : 0);
    wire_put(out, uint8_t, code->kind);
    /* The others' identities are of one boot or process, and would keep hosts' stacks apart. */
    put_string(delivery, code->kind == CODE_USER ? code->identity : 0);
    put_string(delivery, code->path);
    if (delivery->sent->has[ADDED_FIRST_LINES])
        wire_put(out, uint32_t, first_line);
    return end_entry(delivery, FRAMES_TABLE, ID_FRAME);
}

static uint64_t process_of(const struct dictionary *dictionary, const uint32_t *label)
{
    const char *host = dictionary_string(dictionary, label[LABEL_HOST]);
    struct task_key key = dictionary_task(dictionary, label[LABEL_TASK])->key;
    uint64_t process[] = {key.boot, key.start_ns, key.pid, hash_text(host, 0)};

    return XXH3_64bits(process, sizeof process);
}

static void put_task(struct delivery *delivery, const uint32_t *label)
{
    const struct dictionary *dictionary = delivery->dictionary;
    struct task_key key = dictionary_task(dictionary, label[LABEL_TASK])->key;
    AUTO_ARRAY id_list line = {0};

    for (uint32_t task = label[LABEL_TASK]; task; task = dictionary_task(dictionary, task)->parent)
        array_push(&line, dictionary_task(dictionary, task)->key.pid);
    wire_put(&delivery->word, uint64_t, process_of(dictionary, label));
    wire_put(&delivery->word, uint32_t, key.exec_count);
    wire_put(&delivery->word, uint32_t, key.pid);
    buffer_put_uleb(&delivery->word, line.count);
    buffer_put(&delivery->word, line.at, line.count * sizeof *line.at);
}

static bool sends(const struct delivery *delivery, enum label label)
{
    return wire_label_column(label) && delivery->labels & LABEL_BIT(label);
}

static uint64_t add_labels(struct delivery *delivery, const uint32_t *label)
{
    put_task(delivery, label);
    for (enum label which = 0; which < LABEL_COUNT; which++) {
        if (sends(delivery, which) && label_infos[which].type == LABEL_IS_STRING)
            put_string(delivery, label[which]);
        else if (sends(delivery, which))
            wire_put(&delivery->word, uint32_t, label[which]);
    }
    return end_entry(delivery, LABELS_TABLE, ID_CLASS);
}

static void find_ids(struct delivery *delivery)
{
    const struct dictionary *dictionary = delivery->dictionary;

    delivery->frame_ids = memory_alloc(dictionary->frames.count, sizeof(uint64_t));
    delivery->stack_ids = memory_alloc(dictionary->stacks.count, sizeof(uint64_t));
    delivery->label_ids = memory_alloc(dictionary->labels.count, sizeof(uint64_t));
    delivery->cut_of = cut_of_stacks(dictionary);
    for (uint32_t id = 0; id < dictionary->frames.count; id++)
        delivery->frame_ids[id] = add_frame(delivery, dictionary_frame(dictionary, id),
                                            dictionary_first_line(dictionary, id));
    for (uint32_t id = 1; id < dictionary->labels.count; id++)
        delivery->label_ids[id] = add_labels(delivery, dictionary_labels(dictionary, id)->of);

    delivery->stack_ids[0] = wire_tag(0, ID_STACK);
    for (uint32_t id = 1; id < dictionary->stacks.count; id++) {
        const struct stack *stack = dictionary_stack(dictionary, id);
        uint64_t pair[] = {delivery->stack_ids[stack->caller], delivery->frame_ids[stack->frame]};

        delivery->stack_ids[id] = wire_tag(XXH3_64bits(pair, sizeof pair), ID_STACK);
    }
}

static void add_stack(struct delivery *delivery, uint32_t id)
{
    struct buffer *row = begin_entry(delivery, STACKS_TABLE, delivery->stack_ids[id]);
    struct buffer *frames = &delivery->word;

    if (!row)
        return;
    for (; id; id = dictionary_stack(delivery->dictionary, id)->caller)
        wire_put(frames, uint64_t,
                 delivery->frame_ids[dictionary_stack(delivery->dictionary, id)->frame]);
    buffer_put_uleb(row, frames->count / sizeof(uint64_t));
    buffer_put(row, frames->at, frames->count);
    frames->count = 0;
}

static void add_canaries(struct delivery *delivery)
{
    struct sent_words *sent = delivery->sent;
    uint64_t frame = add_frame(delivery, &(struct frame){.line = sent->nonce}, 0);

    sent->canaries[FRAMES_TABLE] = frame;
    sent->canaries[LABELS_TABLE] =
        add_labels(delivery, (struct labels){.of[LABEL_TID] = sent->nonce}.of);
    buffer_put_uleb(&delivery->word, 1);
    wire_put(&delivery->word, uint64_t, frame);
    sent->canaries[STACKS_TABLE] = end_entry(delivery, STACKS_TABLE, ID_STACK);
}

static void put_processes(const struct dictionary *dictionary, struct buffer *out,
                          const struct row *rows, size_t count)
{
    AUTO_TABLE struct table processes = TABLE_OF(uint64_t);

    for (size_t i = 0; i < count; i++)
        table_intern(&processes,
                     &(uint64_t){process_of(
                         dictionary, dictionary_labels(dictionary, rows[i].key.labels)->of)});
    buffer_put_uleb(out, processes.count);
    buffer_put(out, processes.records, processes.count * sizeof(uint64_t));
}

static void put_arrays(struct delivery *delivery, struct buffer *out, const struct row *rows,
                       size_t count)
{
    const struct dictionary *dictionary = delivery->dictionary;

#define PUT_ARRAY(type, value)                                    \
    buffer_put_uleb(out, count);                                  \
    for (const struct row *row = rows; row < rows + count; row++) \
    wire_put(out, type, value)

    PUT_ARRAY(uint64_t, delivery->label_ids[row->key.labels]);
    PUT_ARRAY(uint64_t, delivery->stack_ids[row->key.stack]);

    PUT_ARRAY(uint8_t, 2 * delivery->cut_of[row->key.stack] +
                           (dictionary_leaf_kind(dictionary, row->key.stack) == CODE_KERNEL));
    PUT_ARRAY(uint32_t, row->amount.samples);
    PUT_ARRAY(uint64_t, row->amount.weight);
    PUT_ARRAY(float, row->amount.variance /
                         MAX((double)row->amount.weight * (double)row->amount.weight, 1));
}

static uint64_t key_of(const char *kind, uint64_t bucket, uint32_t part)
{
    return hash_text(kind, bucket + part);
}

/* Writes the columns before `processes`. Returns NULL if the fleet has that row. */
static struct buffer *begin_samples(struct delivery *delivery, const struct batch_bucket *bucket,
                                    enum profile_kind kind, enum wire_rows which, uint32_t part)
{
    const struct spool_stretch *stretch = &delivery->batch->stretch;
    AUTO_FREE char *name = memory_format("%s%s", kind_infos[kind].name, wire_endings[which]);
    uint64_t id = XXH3_64bits_withSeed(&bucket->id, sizeof bucket->id, stretch->run);
    bool has_counters = part == 0 && which != ROWS_PROCESSES;

    if (table_find(&delivery->stored_keys, &(uint64_t){key_of(name, id, part)}))
        return NULL;

    struct buffer *out = begin_row(delivery, SAMPLES_TABLE);
    wire_put_text(out, name);
    wire_put(out, uint64_t, bucket->span.since_ms);
    wire_put(out, uint64_t, id);
    wire_put(out, uint32_t, part);
    wire_put(out, uint64_t, bucket->span.until_ms);
    wire_put_text(out, stretch->host);
    buffer_put_uleb(out, json_array_size(stretch->host_labels));
    for (size_t i = 0; i < json_array_size(stretch->host_labels); i++)
        wire_put_text(out, json_string_value(json_array_get(stretch->host_labels, i)) ?: "");
    wire_put(out, uint32_t, bucket->frequencies_hz[kind]);
    buffer_put_uleb(out, has_counters ? COUNTER_COUNT : 0);
    buffer_put(out, bucket->counters, has_counters ? sizeof bucket->counters : 0);
    return out;
}

static void add_profile(struct delivery *delivery, const struct batch_bucket *bucket,
                        enum profile_kind kind)
{
    size_t count = bucket->rows[kind].count;

    array_each (row, &bucket->rows[kind])
        add_stack(delivery, row->key.stack);
    for (size_t first = 0; first == 0 || first < count; first += ROWS_PER_PART) {
        struct buffer *out =
            begin_samples(delivery, bucket, kind, ROWS_ALL, (uint32_t)(first / ROWS_PER_PART));

        if (!out)
            continue;
        put_processes(delivery->dictionary, out, bucket->rows[kind].at, first ? 0 : count);
        put_arrays(delivery, out, count ? bucket->rows[kind].at + first : NULL,
                   MIN(count - first, (size_t)ROWS_PER_PART));
    }
}

static void add_thinned(struct delivery *delivery, const struct batch_bucket *bucket,
                        enum profile_kind kind)
{
    struct buffer *out = begin_samples(delivery, bucket, kind, ROWS_THINNED, 0);

    if (!out)
        return;
    put_processes(delivery->dictionary, out, NULL, 0);
    put_arrays(delivery, out, bucket->thinned[kind].at, bucket->thinned[kind].count);
}

static void add_processes(struct delivery *delivery, const struct batch_bucket *bucket,
                          enum profile_kind kind)
{
    struct buffer *out = begin_samples(delivery, bucket, kind, ROWS_PROCESSES, 0);
    AUTO_TABLE struct table seen = TABLE_OF(struct labels);
    AUTO_ARRAY row_list firsts = {0};

    if (!out)
        return;
    array_each (row, &bucket->rows[kind]) {
        const struct labels *labels = dictionary_labels(delivery->dictionary, row->key.labels);
        struct labels key = labels_of_service(labels);

        key.of[LABEL_TASK] = labels->of[LABEL_TASK];
        if (table_intern(&seen, &key) == firsts.count)
            array_push(&firsts, (struct row){.key.labels = row->key.labels});
    }
    put_processes(delivery->dictionary, out, NULL, 0);
    put_arrays(delivery, out, firsts.at, firsts.count);
}

static void turn_to_partition(struct sent_words *sent, const struct spool_stretch *stretch)
{
    uint32_t hour = wire_hour_of(stretch->since_ms);
    uint32_t sender = (uint32_t)hash_text(stretch->host, 0);

    if (hour != sent->hour || sender != sent->sender || sent->ids.count > MAX_SENT_WORDS)
        sent_words_forget(sent);
    sent->first_bucket = sent->first_bucket ?: stretch->first;
    sent->hour = hour;
    sent->sender = sender;
}

static struct error *take_stored_key(void *self, struct cursor *row)
{
    struct delivery *delivery = self;
    uint64_t bucket = cursor_read(row, uint64_t);
    uint32_t part = cursor_read(row, uint32_t);

    table_intern(&delivery->stored_keys,
                 &(uint64_t){key_of(wire_take_text(row, &delivery->word), bucket, part)});
    delivery->word.count = 0;
    return NULL;
}

static struct error *find_stored_keys(struct session *session, struct delivery *delivery)
{
    const struct batch *batch = delivery->batch;

    if (!batch->buckets.count)
        return NULL;

    AUTO_FREE char *query = memory_format(
        "bucket, part, kind FROM samples WHERE hour = %" PRIu32 " AND sender = %" PRIu32
        " AND since_ms >= %" PRId64 " AND since_ms <= %" PRId64,
        delivery->sent->hour, delivery->sent->sender, batch->buckets.at[0].span.since_ms,
        batch->buckets.at[batch->buckets.count - 1].span.since_ms);
    return session_select(session, query, NULL, take_stored_key, delivery);
}

static struct error *look_for(struct session *session, struct sent_words *sent,
                              enum table_addition addition)
{
    bool is_there = sent->has[addition];

    if (!is_there)
        TRY(tables_have(session, addition, &is_there));
    if (!is_there && !sent->has_tried[addition])
        TRY(tables_upgrade(session, addition, &is_there));
    sent->has[addition] = is_there;
    sent->has_tried[addition] = true;
    return NULL;
}

/* A container's names are left out if the batch has none, so that no question is needed. */
static struct error *choose_columns(struct session *session, struct delivery *delivery)
{
    bool has_containers = false;

    table_each (const struct labels, labels, &delivery->dictionary->labels)
        has_containers |= labels->of[LABEL_CONTAINER] != 0;
    if (has_containers)
        TRY(look_for(session, delivery->sent, ADDED_NAMES));
    delivery->labels =
        delivery->sent->has[ADDED_NAMES] ? ALL_LABELS : ALL_LABELS & ~CONTAINER_LABELS;
    return look_for(session, delivery->sent, ADDED_FIRST_LINES);
}

static struct error *insert(struct session *session, const struct delivery *delivery, size_t table)
{
    AUTO_BUFFER struct buffer columns = {0};

    buffer_printf(&columns, "%s", tables[table].columns);
    if (table == FRAMES_TABLE && delivery->sent->has[ADDED_FIRST_LINES])
        buffer_printf(&columns, ", first_line");
    for (enum label label = 0; table == LABELS_TABLE && label < LABEL_COUNT; label++) {
        if (sends(delivery, label))
            buffer_printf(&columns, ", %s", wire_label_column(label));
    }
    return session_insert(session, tables[table].name, buffer_string(&columns),
                          &delivery->rows[table]);
}

struct error *delivery_send(struct session *session, const struct batch *batch, bool may_repeat,
                            struct sent_words *sent)
{
    CLEANUP(delivery_deinit)
    struct delivery delivery = {.batch = batch,
                                .dictionary = &batch->dictionary,
                                .sent = sent,
                                .new_ids = TABLE_OF(uint64_t),
                                .stored_keys = TABLE_OF(uint64_t)};

    turn_to_partition(sent, &batch->stretch);
    if (may_repeat)
        TRY(find_stored_keys(session, &delivery));
    TRY(choose_columns(session, &delivery));
    add_canaries(&delivery);
    find_ids(&delivery);
    array_each (bucket, &batch->buckets) {
        for (enum profile_kind kind = 0; kind < PROFILE_KIND_COUNT; kind++) {
            if (bucket->frequencies_hz[kind])
                add_profile(&delivery, bucket, kind);
            if (bucket->frequencies_hz[kind] && kind_is_time(kind)) {
                add_thinned(&delivery, bucket, kind);
                add_processes(&delivery, bucket, kind);
            }
        }
    }
    for (size_t table = 0; table < TABLES; table++)
        TRY(insert(session, &delivery, table));
    for (uint32_t i = 0; i < delivery.new_ids.count; i++)
        table_intern(&sent->ids, table_at(&delivery.new_ids, i));
    if (!sent->since_ms && batch->buckets.count)
        sent->since_ms = batch->buckets.at[0].span.since_ms;
    return NULL;
}
