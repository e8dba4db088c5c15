#include "record/ledger.h"

#include <sys/param.h>

/* A query reads a dictionary from its start, and expiry drops one whole, so they are kept short. */
#define DICTIONARY_PACKED_BYTES (2 * MIB)
#define CLOCK_STEP_NS (250 * NS_PER_MS)

static int64_t wall_ms(const struct ledger *ledger, int64_t time_ns)
{
    return (time_ns + ledger->wall_offset_ns) / NS_PER_MS;
}

/* Where the open bucket ends if it is cut short now. It is never empty. */
static int64_t early_end_ms(const struct ledger *ledger, int64_t now_ns)
{
    return MAX(wall_ms(ledger, now_ns), ledger->bucket.span.since_ms + 1);
}

static void open_dictionary(struct ledger *ledger)
{
    dictionary_init(&ledger->dictionary);
    ledger->dictionary_id = ledger->bucket_id;
    ledger->mark = pack_mark_of(&ledger->dictionary);
    ledger->packed_bytes = 0;
}

static void renew_dictionary(struct ledger *ledger)
{
    CLEANUP(dictionary_deinit) struct dictionary old = ledger->dictionary;
    CLEANUP(merge_deinit) struct merge merge = MERGE_BETWEEN(&old, &ledger->dictionary);

    open_dictionary(ledger);
    ledger->options.carry_over(ledger->options.context, &merge);
    ledger->carried_bytes = dictionary_size_bytes(&ledger->dictionary);
}

static void open_bucket(struct ledger *ledger, int64_t since_ms)
{
    int64_t length_ms = ledger->options.bucket_ms;

    bucket_init(&ledger->bucket, (struct span){since_ms, (since_ms / length_ms + 1) * length_ms});
}

void ledger_init(struct ledger *ledger, const struct ledger_options *options,
                 struct capture_time now)
{
    *ledger = (struct ledger){*options, now.wall_offset_ns, .bucket_id = options->first_bucket_id};
    open_dictionary(ledger);
    open_bucket(ledger, wall_ms(ledger, now.monotonic_ns));
}

static void settle_loss(struct ledger *ledger, int64_t until_ms)
{
    struct span *span = &ledger->loss_span;
    uint64_t share = ledger->loss;

    if (until_ms < span->until_ms) {
        if (until_ms <= span->since_ms)
            return;
        share = share * (uint64_t)(until_ms - span->since_ms) /
                (uint64_t)(span->until_ms - span->since_ms);
        span->since_ms = until_ms;
    }
    ledger->bucket.counters[COUNTER_LOST_RING] += share;
    ledger->loss -= share;
}

static struct packed_bucket *pack(struct ledger *ledger, int64_t until_ms)
{
    settle_loss(ledger, until_ms);

    struct packed_bucket *packed = pack_bucket(&ledger->bucket, &ledger->dictionary, ledger->mark);
    packed->id = ledger->bucket_id;
    packed->run = ledger->options.run;
    packed->dictionary = ledger->dictionary_id;
    packed->span.until_ms = until_ms;
    packed->booted_ms = wall_ms(ledger, 0);
    packed->frequency_hz = ledger->options.frequency_hz;
    packed->wait_frequency_hz = ledger->options.wait_frequency_hz;
    return packed;
}

static bool is_dictionary_done(const struct ledger *ledger, struct span last)
{
    struct store_limits limits = store_limits(ledger->options.store);
    int64_t span_ms = MAX(MIN(limits_level_span_ms(0), limits_longest_span_ms(limits)), 1);

    return ledger->packed_bytes >
               MIN(DICTIONARY_PACKED_BYTES, limits_largest_piece_bytes(limits)) ||
           last.since_ms / span_ms != last.until_ms / span_ms;
}

static void close_bucket(struct ledger *ledger, int64_t until_ms, int64_t next_since_ms,
                         bool end_dictionary)
{
    struct packed_bucket *packed = pack(ledger, until_ms);
    bool stored = store_submit(ledger->options.store, packed);
    uint64_t samples = packed->profiles[PROFILE_CPU].total.samples;
    uint64_t lost_before = packed->counters[COUNTER_LOST_STORE];

    ledger->packed_bytes += packed_bucket_stored_bytes(packed);
    end_dictionary |= !stored || /* later buckets would lack its words */
                      is_dictionary_done(ledger, packed->span);
    packed_bucket_release(packed);

    bucket_deinit(&ledger->bucket);
    ledger->bucket_id++;
    ledger->mark = pack_mark_of(&ledger->dictionary);
    open_bucket(ledger, next_since_ms);
    if (end_dictionary)
        renew_dictionary(ledger);
    if (!stored) {
        ledger->bucket.counters[COUNTER_LOST_STORE] = lost_before;
        ledger_count(ledger, COUNTER_LOST_STORE, samples);
    }
}

void ledger_deinit(struct ledger *ledger, int64_t now_ns)
{
    int64_t end_ms = early_end_ms(ledger, now_ns);

    close_bucket(ledger, end_ms, end_ms, false);
    bucket_deinit(&ledger->bucket);
    dictionary_deinit(&ledger->dictionary);
}

void ledger_advance(struct ledger *ledger, int64_t time_ns, size_t extra_bytes)
{
    size_t budget_bytes = ledger->options.dictionary_budget_bytes + 2 * ledger->carried_bytes;
    size_t size_bytes = dictionary_size_bytes(&ledger->dictionary) + extra_bytes +
                        bucket_size_bytes(&ledger->bucket);

    for (int64_t end_ms; (end_ms = ledger->bucket.span.until_ms) <= wall_ms(ledger, time_ns);
         size_bytes = 0)
        close_bucket(ledger, end_ms, end_ms, size_bytes > budget_bytes);

    /* Only a flood of new stacks makes a bucket end early. */
    if (size_bytes > 2 * budget_bytes) {
        int64_t end_ms = early_end_ms(ledger, time_ns);

        close_bucket(ledger, end_ms, end_ms, true);
    }
}

void ledger_follow_clock(struct ledger *ledger, struct capture_time now)
{
    if (llabs(now.wall_offset_ns - ledger->wall_offset_ns) < CLOCK_STEP_NS)
        return;

    int64_t end_ms = early_end_ms(ledger, now.monotonic_ns);
    close_bucket(ledger, end_ms, (now.monotonic_ns + now.wall_offset_ns) / NS_PER_MS, true);
    ledger->wall_offset_ns = now.wall_offset_ns;
}

void ledger_count(struct ledger *ledger, enum counter counter, uint64_t count)
{
    ledger->bucket.counters[counter] += count;
    ledger->totals[counter] += count;
}

void ledger_count_lost(struct ledger *ledger, uint64_t samples, int64_t since_ns, int64_t until_ns)
{
    settle_loss(ledger, INT64_MAX);
    ledger->loss = samples;
    ledger->loss_span = (struct span){wall_ms(ledger, since_ns), wall_ms(ledger, until_ns)};
    ledger->totals[COUNTER_LOST_RING] += samples;
}

int64_t ledger_closes_ns(const struct ledger *ledger)
{
    return ledger->bucket.span.until_ms * NS_PER_MS - ledger->wall_offset_ns;
}

struct packed_bucket *ledger_snapshot(struct ledger *ledger, int64_t now_ns)
{
    return pack(ledger, early_end_ms(ledger, now_ns));
}
