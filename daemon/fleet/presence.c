#include "fleet/presence.h"

#include <inttypes.h>
#include <stdio.h>

#include "fleet/wire.h"

/* A host that is up to date can be this far behind another. */
#define USUAL_LAG_MS (20 * MS_PER_S)

static void take_slot(void *self, struct cursor *row)
{
    struct presence_slot slot = {0};

    slot.span.since_ms = cursor_read(row, int64_t);
    slot.span.until_ms = cursor_read(row, int64_t);
    slot.recorded_ms = cursor_read(row, int64_t);
    slot.passes_ns = cursor_read(row, int64_t);
    slot.longest_bucket_ms = cursor_read(row, int64_t);
    slot.lowest_frequency_hz = cursor_read(row, uint32_t);
    /* A newer profd may have shipped more of them. */
    for (size_t i = 0, count = cursor_count(row); i < count; i++) {
        uint64_t value = cursor_read(row, uint64_t);

        if (i < COUNTER_COUNT)
            slot.counters[i] = value;
    }
    array_push(&((struct presence *)self)->slots, slot);
}

struct roll_call {
    struct fleet_hosts *hosts;
    int64_t most_ms;
};

/* They come by falling time. */
static void take_host(void *self, struct cursor *row)
{
    struct roll_call *call = self;
    struct fleet_hosts *hosts = call->hosts;
    AUTO_BUFFER struct buffer room = {0};

    snprintf(hosts->least_recorded, sizeof hosts->least_recorded, "%s", wire_take_text(row, &room));

    int64_t recorded_ms = cursor_read(row, int64_t);
    call->most_ms = hosts->count++ ? call->most_ms : recorded_ms;
    hosts->partial += recorded_ms < call->most_ms * 9 / 10 - USUAL_LAG_MS;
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
        COUNTER_PASSES_NS + 1, step_ms, buckets);
    AUTO_FREE char *hosts =
        memory_format("host, sum(until_ms - since_ms) AS recorded FROM samples FINAL"
                      " WHERE %s AND part = 0 GROUP BY host ORDER BY recorded DESC, host",
                      buckets);

    *presence = (struct presence){0};
    TRY(session_select(session, slots, &conditions->attached, take_slot, presence));
    return session_select(session, hosts, &conditions->attached, take_host,
                          &(struct roll_call){&presence->hosts});
}
