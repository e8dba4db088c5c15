#include "fleet/presence.h"

#include <inttypes.h>
#include <stdio.h>

#include "fleet/wire.h"
#include "protocol/when.h"

/* A host that is up to date can be this far behind another. */
#define USUAL_LAG_MS (20 * MS_PER_S)
/* Far more than any history, and little enough to be counted in nanoseconds. */
#define MAX_TOTAL_MS (MS_PER_DAY * 365 * 200)

struct slot_reading {
    struct presence *presence;
    int64_t spanned_ms, recorded_ms, scanned_ns; /* of the slots so far */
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
    array_push(&reading->presence->slots, slot);
    return NULL;
}

struct roll_call {
    struct fleet_hosts *hosts;
    int64_t most_ms;
};

/* They come by falling time. */
static struct error *take_host(void *self, struct cursor *row)
{
    struct roll_call *call = self;
    struct fleet_hosts *hosts = call->hosts;
    AUTO_BUFFER struct buffer room = {0};

    snprintf(hosts->least_recorded, sizeof hosts->least_recorded, "%s", wire_take_text(row, &room));

    int64_t recorded_ms = cursor_read(row, int64_t);
    if (!is_within(recorded_ms, MAX_TOTAL_MS))
        return row_is_impossible("time");
    call->most_ms = hosts->count++ ? call->most_ms : recorded_ms;
    hosts->partial += recorded_ms < call->most_ms * 9 / 10 - USUAL_LAG_MS;
    return NULL;
}

struct error *presence_read(struct presence *presence, struct session *session,
                            struct conditions *conditions, int64_t step_ms)
{
    const char *buckets = buffer_string(&conditions->buckets);
    AUTO_FREE char *slots = memory_format(
        "min(begun), max(ended), max(recorded), max(counted[%d]), max(longest), min(slowest),"
        " sumForEach(counted) FROM (SELECT intDiv(since_ms, %" PRId64 ") AS slot,"
        " min(since_ms) AS begun, max(until_ms) AS ended, sum(until_ms - since_ms) AS recorded,"
        " max(until_ms - since_ms) AS longest, min(frequency_hz) AS slowest,"
        " sumForEach(counters) AS counted FROM samples FINAL WHERE %s AND part = 0"
        " GROUP BY slot, host) GROUP BY slot ORDER BY slot",
        COUNTER_SCANNED_NS + 1, step_ms, buckets);
    AUTO_FREE char *hosts =
        memory_format("host, sum(until_ms - since_ms) AS recorded FROM samples FINAL"
                      " WHERE %s AND part = 0 GROUP BY host ORDER BY recorded DESC, host",
                      buckets);

    *presence = (struct presence){0};
    TRY(session_select(session, slots, &conditions->attached, take_slot,
                       &(struct slot_reading){presence}));
    return session_select(session, hosts, &conditions->attached, take_host,
                          &(struct roll_call){&presence->hosts});
}
