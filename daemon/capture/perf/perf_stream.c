#include "capture/perf/perf_stream.h"

#include <sys/param.h>

#include "base/clock.h"
#include "capture/perf/perf_ring.h"

enum {
    MIN_RING_BYTES = 128 * KIB,
    AMPLE_RING_BYTES = 1 * MIB,
    MAX_RING_BYTES = 16 * MIB,
    MAX_TOTAL_BYTES = 64 * MIB,
    /* Who a process is, and which files it has, can be read only while it lives. So the reader is
     * woken for each sample as long as they are as rare as this. */
    WAKES_PER_S = 50,
};

struct lane {
    struct perf_ring ring;
    int64_t last_ns; /* of its last sample */
    bool has_lost;   /* since then */
};

struct perf_stream {
    struct perf_stream_options options;
    struct perf_ring_options rings;
    ARRAY(struct lane) lanes;
    struct lane *oldest;
    struct buffer scratch;
};

/* Half a second's worth. */
static size_t wanted_ring_bytes(unsigned frequency_hz, size_t cpus)
{
    size_t size_bytes = AMPLE_RING_BYTES;

    while (size_bytes < MAX_RING_BYTES &&
           size_bytes < (size_t)frequency_hz * PERF_SAMPLE_BYTES / 2 &&
           2 * size_bytes * cpus <= MAX_TOTAL_BYTES)
        size_bytes *= 2;
    return size_bytes;
}

static struct error *add_lane(struct perf_stream *stream, int cpu)
{
    struct lane lane = {0};

    TRY(perf_ring_open(&lane.ring, cpu, &stream->rings));
    array_push(&stream->lanes, lane);
    return NULL;
}

static void close_lanes(struct perf_stream *stream)
{
    array_each (lane, &stream->lanes)
        perf_ring_close(&lane->ring);
    array_deinit(&stream->lanes);
}

static struct error *open_lanes(struct perf_stream *stream, const cpu_list *cpus, size_t size_bytes)
{
    size_t samples_per_wake = MAX(stream->options.frequency_hz * cpus->count / WAKES_PER_S, 1);

    close_lanes(stream);
    stream->rings = (struct perf_ring_options){
        .size_bytes = size_bytes,
        .wake_bytes = MIN(samples_per_wake * PERF_SAMPLE_BYTES / 2, size_bytes / 4),
        .epoll_fd = stream->options.epoll_fd};
    array_each (cpu, cpus)
        TRY(add_lane(stream, *cpu));
    return NULL;
}

struct error *perf_stream_create(const struct perf_stream_options *options, const cpu_list *cpus,
                                 struct perf_stream **stream)
{
    size_t size_bytes = wanted_ring_bytes(options->frequency_hz, cpus->count);
    struct error *error;

    *stream = memory_new(struct perf_stream);
    (*stream)->options = *options;
    while ((error = open_lanes(*stream, cpus, size_bytes)) && error->code == ERROR_LIMIT &&
           size_bytes > MIN_RING_BYTES) {
        error_destroy(error);
        size_bytes /= 2;
    }
    if (error)
        perf_stream_destroy(TAKE(*stream));
    return error;
}

void perf_stream_destroy(struct perf_stream *stream)
{
    close_lanes(stream);
    buffer_deinit(&stream->scratch);
    memory_free(stream);
}

struct error *perf_stream_connect(struct perf_stream *stream, int cpu, int event_fd)
{
    array_each (lane, &stream->lanes) {
        if (lane->ring.cpu == cpu)
            return perf_ring_connect(&lane->ring, event_fd);
    }
    TRY(add_lane(stream, cpu));
    return perf_stream_connect(stream, cpu, event_fd);
}

static struct perf_event_header peek_header(struct perf_stream *stream, const struct lane *lane)
{
    struct cursor bytes =
        perf_ring_peek(&lane->ring, sizeof(struct perf_event_header), &stream->scratch);

    return cursor_read(&bytes, struct perf_event_header);
}

static void report_loss(struct lane *lane, struct cursor record, int64_t now_ns,
                        struct event_sink sink)
{
    struct event event = {.type = EVENT_LOSS,
                          .time_ns = lane->last_ns ?: now_ns,
                          .loss = {LOSS_THROTTLING, 1, now_ns}};

    if (cursor_read(&record, struct perf_event_header).type == PERF_RECORD_LOST) {
        cursor_take(&record, sizeof(uint64_t)); /* id */
        event.loss = (struct loss_event){LOSS_SAMPLES, cursor_read(&record, uint64_t), now_ns};
        lane->has_lost = true;
    }
    sink.handle(sink.context, &event);
}

static int64_t next_in_lane_ns(struct perf_stream *stream, struct lane *lane, int64_t now_ns,
                               struct event_sink sink)
{
    while (perf_ring_unread_bytes(&lane->ring)) {
        struct perf_event_header header = peek_header(stream, lane);

        if (header.type == PERF_RECORD_SAMPLE)
            return perf_sample_time_ns(
                perf_ring_peek(&lane->ring, PERF_SAMPLE_HEAD_BYTES, &stream->scratch));
        if (header.type == PERF_RECORD_LOST || header.type == PERF_RECORD_THROTTLE)
            report_loss(lane, perf_ring_peek(&lane->ring, header.size, &stream->scratch), now_ns,
                        sink);
        perf_ring_skip(&lane->ring, header.size);
    }
    return INT64_MAX;
}

int64_t perf_stream_next_ns(struct perf_stream *stream, int64_t now_ns, struct event_sink sink)
{
    int64_t oldest_ns = INT64_MAX;

    array_each (lane, &stream->lanes) {
        int64_t time_ns = next_in_lane_ns(stream, lane, now_ns, sink);

        if (time_ns < oldest_ns) {
            oldest_ns = time_ns;
            stream->oldest = lane;
        }
    }
    return oldest_ns;
}

static uint64_t weigh_tick(const struct perf_stream *stream, const struct lane *lane,
                           int64_t time_ns)
{
    int64_t period_ns = NS_PER_S / stream->options.frequency_hz;

    if (!lane->last_ns || lane->has_lost)
        return (uint64_t)period_ns;
    return (uint64_t)MIN(MAX(time_ns - lane->last_ns, 0), SOURCE_MAX_WEIGHT_PERIODS * period_ns);
}

void perf_stream_take(struct perf_stream *stream,
                      void (*use)(void *context, int cpu, struct perf_sample *sample),
                      void *context)
{
    struct lane *lane = stream->oldest;
    size_t size_bytes = peek_header(stream, lane).size;
    struct perf_sample sample;
    struct event *event = &sample.event;

    if (perf_sample_read(perf_ring_peek(&lane->ring, size_bytes, &stream->scratch), &sample)) {
        event->sample.source = stream->options.source;
        if (stream->options.hears_every_tick)
            event->sample.weight = weigh_tick(stream, lane, event->time_ns);
        lane->last_ns = event->time_ns;
        lane->has_lost = false;
        /* Pid 0 is the idle task, or one of another namespace, and -1 has been reaped. */
        if (event->sample.weight && (int32_t)event->pid > 0)
            use(context, lane->ring.cpu, &sample);
    }
    perf_ring_skip(&lane->ring, size_bytes);
}

size_t perf_stream_ring_bytes(const struct perf_stream *stream)
{
    return stream->lanes.count * perf_ring_mapped_bytes(&stream->lanes.at[0].ring);
}
