#include "fleet/presence.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <sys/param.h>

#include "fleet/wire.h"
#include "protocol/when.h"

/* A host that is up to date can be this far behind another. */
#define USUAL_LAG_MS (20 * MS_PER_S)
/* Far more than any history, and little enough to be counted in nanoseconds. */
#define MAX_TOTAL_MS (MS_PER_DAY * 365 * 200)

struct slot_reading {
    struct presence *presence;
    int64_t spanned_ms, recorded_ms, scanned_ns, reached_ms; /* of the slots so far */
    double most_hosts;                                       /* at one time */
};

static bool is_within(int64_t value, int64_t most)
{
    return value >= 0 && value <= most;
}

/* A host's buckets overlap where its clock was set back, so it may have recorded more than the
 * span. */
static bool is_possible(const struct presence_slot *slot, const struct slot_reading *before)
{
    struct span span = slot->span;

    return is_within(span.until_ms, WHEN_MAX_MS) && is_within(span.since_ms, span.until_ms) &&
           is_within(span.until_ms - span.since_ms, MAX_TOTAL_MS - before->spanned_ms) &&
           is_within(slot->recorded_ms, MAX_TOTAL_MS - before->recorded_ms) &&
           is_within(slot->scanned_ns, MAX_TOTAL_MS * NS_PER_MS - before->scanned_ns) &&
           is_within(slot->longest_bucket_ms, slot->recorded_ms);
}

static struct error *take_slot(void *self, struct cursor *row)
{
    struct slot_reading *reading = self;
    struct presence_slot slot = {0};

    slot.span.since_ms = cursor_read(row, int64_t);
    slot.span.until_ms = cursor_read(row, int64_t);
    slot.recorded_ms = cursor_read(row, int64_t);
    slot.scanned_ns = cursor_read(row, int64_t);
    slot.longest_bucket_ms = cursor_read(row, int64_t);
    slot.lowest_frequency_hz = cursor_read(row, uint32_t);

    double host_ms = (double)cursor_read(row, uint64_t);
    /* A newer profd may have shipped more of them. */
    for (size_t i = 0, count = cursor_count(row); i < count; i++) {
        uint64_t value = cursor_read(row, uint64_t);

        if (i < COUNTER_COUNT)
            slot.counters[i] = value;
    }
    if (!is_possible(&slot, reading))
        return row_is_impossible("time");
    reading->spanned_ms += slot.span.until_ms - slot.span.since_ms;
    reading->recorded_ms += slot.recorded_ms;
    reading->scanned_ns += slot.scanned_ns;
    reading->most_hosts =
        fmax(reading->most_hosts,
             host_ms / (double)MAX(slot.span.until_ms - slot.span.since_ms, slot.recorded_ms ?: 1));
    slot.new_ms = MAX(MIN(slot.recorded_ms, slot.span.until_ms - reading->reached_ms), 0);
    reading->reached_ms = MAX(reading->reached_ms, slot.span.until_ms);
    reading->presence->recorded_ms += slot.new_ms;
    array_push(&reading->presence->slots, slot);
    return NULL;
}

static struct error *read_slots(struct slot_reading *reading, struct session *session,
                                struct conditions *conditions, int64_t step_ms)
{
    AUTO_FREE char *buckets =
        conditions_for(conditions, reading->presence->has_thinned_rows ? ROWS_THINNED : ROWS_ALL);
    AUTO_FREE char *query = memory_format(
        "min(begun), max(ended), max(recorded), max(counted[%d]), max(longest), min(slowest),"
        " toUInt64(sum(recorded)), sumForEach(counted) FROM (SELECT intDiv(since_ms, %" PRId64
        ") AS slot,"
        " min(since_ms) AS begun, max(until_ms) AS ended, sum(until_ms - since_ms) AS recorded,"
        " max(until_ms - since_ms) AS longest, min(frequency_hz) AS slowest,"
        " sumForEach(counters) AS counted FROM samples FINAL WHERE %s AND part = 0"
        " GROUP BY slot, host) GROUP BY slot ORDER BY slot",
        COUNTER_SCANNED_NS + 1, step_ms, buckets);

    return session_select(session, query, &conditions->attached, take_slot, reading);
}

struct host {
    uint32_t name;
    int64_t recorded_ms, longest_bucket_ms, until_ms;
};

struct roll_call {
    struct presence *presence;
    struct pool names;
    ARRAY(struct host) hosts; /* by falling time */
    int64_t until_ms;         /* of the one that is furthest */
    struct buffer room;
};

static void roll_call_deinit(struct roll_call *call)
{
    pool_clear(&call->names);
    array_deinit(&call->hosts);
    buffer_deinit(&call->room);
}

static struct error *take_host(void *self, struct cursor *row)
{
    struct roll_call *call = self;
    struct host host = {pool_intern_string(&call->names, wire_take_text(row, &call->room))};

    host.recorded_ms = cursor_read(row, int64_t);
    host.longest_bucket_ms = cursor_read(row, int64_t);
    host.until_ms = cursor_read(row, int64_t);
    call->presence->has_thinned_rows &= cursor_read(row, int64_t) == host.recorded_ms;
    if (!is_within(host.recorded_ms, MAX_TOTAL_MS) || !is_within(host.until_ms, WHEN_MAX_MS))
        return row_is_impossible("time");
    call->until_ms = MAX(call->until_ms, host.until_ms);
    array_push(&call->hosts, host);
    return NULL;
}

/* A host that runs an older profd ships no thinned rows. */
static struct error *read_hosts(struct roll_call *call, struct session *session,
                                struct conditions *conditions)
{
    const char *kind = kind_infos[conditions->kind].name;
    AUTO_FREE char *query = memory_format(
        "host, sumIf(until_ms - since_ms, kind = '%s') AS recorded, max(until_ms - since_ms), "
        "max(until_ms),"
        " sumIf(until_ms - since_ms, kind != '%s') FROM samples FINAL WHERE kind IN ('%s', '%s%s') "
        "AND %s AND part = 0"
        " GROUP BY host ORDER BY recorded DESC, host",
        kind, kind, kind, kind, wire_endings[ROWS_THINNED], buffer_string(&conditions->buckets));

    call->presence->has_thinned_rows = true;
    return session_select(session, query, &conditions->attached, take_host, call);
}

static void find_absences(const struct roll_call *call, const struct slot_reading *slots,
                          struct buffer *absent_hosts)
{
    struct presence *presence = call->presence;
    struct fleet_hosts *hosts = &presence->hosts;
    double missed_ms = slots->most_hosts * (double)presence->recorded_ms, absent_ms = 0;

    array_each (host, &call->hosts) {
        const char *name = pool_at(&call->names, host->name);
        int64_t lacking_ms = presence->recorded_ms - host->recorded_ms;
        bool is_behind = slots->reached_ms - host->until_ms >= host->longest_bucket_ms;

        hosts->count++;
        hosts->partial += host->recorded_ms < presence->recorded_ms * 9 / 10 - USUAL_LAG_MS;
        snprintf(hosts->least_recorded, sizeof hosts->least_recorded, "%s", name);
        missed_ms -= (double)host->recorded_ms;
        if (host->recorded_ms && *name && lacking_ms > (is_behind ? 0 : USUAL_LAG_MS)) {
            array_push(&presence->absences, (struct absence){memory_copy_string(name),
                                                             host->recorded_ms, host->until_ms});
            wire_put_text(absent_hosts, name);
            absent_ms += (double)lacking_ms;
        }
    }
    presence->part_missed = fmin(fmax(missed_ms, 0) / fmax(absent_ms, 1), 1);
}

static struct error *take_absent_slot(void *self, struct cursor *row)
{
    struct roll_call *call = self;
    struct presence *presence = call->presence;
    struct absence *absence = presence_find_absence(presence, wire_take_text(row, &call->room));
    int64_t since_ms = cursor_read(row, int64_t), recorded_ms = cursor_read(row, int64_t);
    int64_t until_ms = cursor_read(row, int64_t);
    size_t rank = array_rank(&presence->slots, span.since_ms, since_ms);

    if (!is_within(recorded_ms, MAX_TOTAL_MS))
        return row_is_impossible("time");
    if (absence && rank) {
        presence_note_shipped(presence, absence, until_ms);
        array_extend(&absence->by_slot, presence->slots.count);
        absence->by_slot.at[rank - 1] = recorded_ms;
    }
    return NULL;
}

static struct error *read_absent_slots(struct roll_call *call, struct session *session,
                                       struct conditions *conditions, int64_t step_ms)
{
    AUTO_FREE char *buckets = conditions_for(conditions, ROWS_ALL);
    AUTO_FREE char *query = memory_format(
        "host, min(since_ms) AS begun, sum(until_ms - since_ms), max(until_ms) FROM samples FINAL"
        " WHERE %s AND part = 0 AND host IN absent_hosts GROUP BY host, intDiv(since_ms, %" PRId64
        ") ORDER BY begun",
        buckets, step_ms);

    return session_select(session, query, &conditions->attached, take_absent_slot, call);
}

static int compare_absences(const void *left, const void *right)
{
    return strcmp(((const struct absence *)left)->host, ((const struct absence *)right)->host);
}

struct absence *presence_find_absence(const struct presence *presence, const char *host)
{
    if (!presence->absences.count)
        return NULL;
    return bsearch(&(struct absence){(char *)host}, presence->absences.at, presence->absences.count,
                   sizeof(struct absence), compare_absences);
}

/* A host ships in the order of time. */
void presence_note_shipped(const struct presence *presence, struct absence *absence,
                           int64_t until_ms)
{
    for (size_t i = 0; i < presence->slots.count && absence->until_ms < until_ms; i++) {
        struct span slot = presence->slots.at[i].span;
        int64_t from_ms = MAX(absence->until_ms, slot.since_ms);

        absence->until_ms = MAX(absence->until_ms, MIN(until_ms, slot.until_ms));

        int64_t more_ms = MAX(absence->until_ms - from_ms, 0);
        absence->recorded_ms = MIN(absence->recorded_ms + more_ms, presence->recorded_ms);
        if (absence->by_slot.count)
            absence->by_slot.at[i] += more_ms;
    }
}

struct error *presence_read(struct presence *presence, struct session *session,
                            struct conditions *conditions, int64_t step_ms, bool is_series)
{
    CLEANUP(roll_call_deinit) struct roll_call call = {presence};
    struct slot_reading reading = {presence};

    *presence = (struct presence){0};
    TRY(read_hosts(&call, session, conditions));
    /* Later buckets may arrive meanwhile, and would count without their time. */
    buffer_printf(&conditions->buckets, " AND since_ms < %" PRId64, call.until_ms);
    TRY(read_slots(&reading, session, conditions, step_ms));
    find_absences(&call, &reading, conditions_attach(conditions, "absent_hosts", "String"));
    array_sort(&presence->absences, compare_absences);
    return is_series && presence->absences.count
               ? read_absent_slots(&call, session, conditions, step_ms)
               : NULL;
}

void presence_deinit(struct presence *presence)
{
    array_each (absence, &presence->absences) {
        memory_free(absence->host);
        array_deinit(&absence->by_slot);
    }
    array_deinit(&presence->absences);
    array_deinit(&presence->slots);
}
