#include "record/burst/bursts.h"

#include <poll.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "protocol/units.h"
#include "record/burst/burst_quota.h"

/* The first usual tick after a burst reaches back into it. This is longer than any tick weighs. */
#define LINGER_NS (5 * NS_PER_S)

enum {
    MAX_BURSTS = 32,
    MAX_BURSTS_PER_USER = 4,
};

struct burst {
    struct burst_info info;
    enum sample_source source;
    int64_t since_ns, until_ns;
    bool is_over;
    int command_fd; /* a pidfd for the process that it ends with, or -1 */
    json_t *params;
    struct selector selector;
    struct rights rights;
};

struct bursts {
    struct capture *capture;
    unsigned usual_frequency_hz;
    ARRAY(struct burst) list;
    unsigned rates_hz[SOURCE_COUNT];
    struct burst_quota quota;
    uint32_t last_id;
};

static const enum profile_kind kind_of_source[SOURCE_COUNT] = {
    [SOURCE_CYCLES] = PROFILE_CYCLES,
    [SOURCE_INSTRUCTIONS] = PROFILE_INSTRUCTIONS,
    [SOURCE_CACHE_MISSES] = PROFILE_CACHE_MISSES,
    [SOURCE_PAGE_FAULTS] = PROFILE_PAGE_FAULTS,
    [SOURCE_CONTEXT_SWITCHES] = PROFILE_CONTEXT_SWITCHES,
};

struct bursts *bursts_create(struct capture *capture, unsigned usual_frequency_hz)
{
    struct bursts *bursts = memory_new(struct bursts);

    *bursts = (struct bursts){.capture = capture, .usual_frequency_hz = usual_frequency_hz};
    return bursts;
}

void bursts_destroy(struct bursts *bursts)
{
    array_each (burst, &bursts->list) {
        file_close_at(&burst->command_fd);
        json_decref(burst->params);
    }
    array_deinit(&bursts->list);
    burst_quota_deinit(&bursts->quota);
    memory_free(bursts);
}

/* SOURCE_CLOCK if the usual rate will do. */
static enum sample_source source_for(const struct bursts *bursts,
                                     const struct burst_request *request)
{
    for (enum sample_source source = SOURCE_CYCLES; source < SOURCE_COUNT; source++) {
        if (kind_of_source[source] == request->kind)
            return source;
    }
    return request->frequency_hz > bursts->usual_frequency_hz ? SOURCE_FAST_CLOCK : SOURCE_CLOCK;
}

/* Bursts share their source, which runs as fast as the most eager of them wants. */
static struct error *set_rate(struct bursts *bursts, enum sample_source source, unsigned least_hz)
{
    struct capture *capture = bursts->capture;
    unsigned rate_hz = least_hz;

    array_each (burst, &bursts->list) {
        if (burst->source == source && !burst->is_over)
            rate_hz = MAX(rate_hz, burst->info.frequency_hz);
    }
    if (source == SOURCE_CLOCK || (rate_hz == bursts->rates_hz[source] && !least_hz))
        return NULL;
    TRY(capture->ops->set_rate(capture, source, rate_hz));
    bursts->rates_hz[source] = rate_hz;
    return NULL;
}

static struct error *check_room(const struct bursts *bursts, struct rights rights)
{
    size_t all = 0, own = 0;

    array_each (burst, &bursts->list) {
        all += !burst->is_over && burst->rights.full == rights.full;
        own += !burst->is_over && burst->rights.uid == rights.uid;
    }
    if (!rights.full && own >= MAX_BURSTS_PER_USER)
        return error_create(ERROR_LIMIT, "an ordinary user may have %d bursts at a time",
                            MAX_BURSTS_PER_USER);
    if (all >= MAX_BURSTS)
        return error_create(ERROR_LIMIT, "%d bursts are running already (try again)", MAX_BURSTS);
    return NULL;
}

/* How long a user's bursts still run. Those that overlap share their interrupts, and so their cost:
 * one `record` takes the whole quota until it ends, and must not keep out the next. */
static int64_t booked_ns(const struct bursts *bursts, uint32_t uid, int64_t now_ns)
{
    int64_t until_ns = now_ns;

    array_each (burst, &bursts->list) {
        if (burst->rights.uid == uid && !burst->rights.full)
            until_ns = MAX(until_ns, burst->until_ns);
    }
    return until_ns - now_ns;
}

struct error *bursts_begin(struct bursts *bursts, const struct burst_request *request,
                           struct burst_info *info)
{
    struct capture *capture = bursts->capture;
    struct burst burst = {.source = source_for(bursts, request), .rights = request->rights};
    int64_t duration_ns = request->duration_ns, asked_ns = capture->ops->now(capture).monotonic_ns;
    int64_t paid_ns = booked_ns(bursts, request->rights.uid, asked_ns);

    TRY(check_room(bursts, request->rights));
    TRY(burst_quota_check(&bursts->quota, request->rights, request->frequency_hz, asked_ns, paid_ns,
                          &duration_ns));
    TRY(error_prefix(set_rate(bursts, burst.source, request->frequency_hz), "cannot sample %s",
                     kind_infos[request->kind].name));

    struct capture_time now = capture->ops->now(capture);
    int64_t since_ms = (now.monotonic_ns + now.wall_offset_ns) / NS_PER_MS;
    burst.since_ns = now.monotonic_ns;
    burst.until_ns = now.monotonic_ns + duration_ns;
    /* Where this fails, the burst ends when it is told to, or its time is up. */
    burst.command_fd =
        request->command_pid ? (int)syscall(SYS_pidfd_open, request->command_pid, 0) : -1;
    burst.params = json_deep_copy(request->params);
    burst.selector = selector_from_params(burst.params, since_ms);
    *info = burst.info = (struct burst_info){
        .id = ++bursts->last_id,
        .uid = request->rights.uid,
        .kind = request->kind,
        .frequency_hz =
            burst.source == SOURCE_CLOCK ? bursts->usual_frequency_hz : request->frequency_hz,
        .span = {since_ms, since_ms + duration_ns / NS_PER_MS}};
    array_push(&bursts->list, burst);
    burst_quota_spend(&bursts->quota, request->rights, MAX(duration_ns - paid_ns, 0),
                      now.monotonic_ns);
    return NULL;
}

static void finish(struct bursts *bursts, struct burst *burst)
{
    burst->is_over = true;
    file_close_at(&burst->command_fd);
    /* If the source cannot be slowed down, it goes on as it is until the last burst ends. */
    error_destroy(set_rate(bursts, burst->source, 0));
}

/* Gives back the time that it has not used. */
static void cut_short(struct bursts *bursts, struct burst *burst)
{
    int64_t now_ns = bursts->capture->ops->now(bursts->capture).monotonic_ns;
    int64_t unused_ns = MAX(burst->until_ns - now_ns, 0);
    int64_t paid_ns = booked_ns(bursts, burst->rights.uid, now_ns);

    burst->until_ns -= unused_ns;
    burst_quota_spend(&bursts->quota, burst->rights,
                      booked_ns(bursts, burst->rights.uid, now_ns) - paid_ns, now_ns);
    burst->info.span.until_ms -= unused_ns / NS_PER_MS;
    finish(bursts, burst);
}

/* A pidfd, unlike an exit event, waits for the last thread, and cannot be lost. */
static bool has_outlived_command(const struct burst *burst)
{
    struct pollfd command = {burst->command_fd, POLLIN};

    return command.fd >= 0 && poll(&command, 1, 0) > 0;
}

struct error *bursts_end(struct bursts *bursts, uint32_t id, struct rights rights,
                         struct burst_info *info)
{
    array_each (burst, &bursts->list) {
        if (burst->info.id != id || !(rights.full || burst->rights.uid == rights.uid))
            continue;
        cut_short(bursts, burst);
        *info = burst->info;
        return NULL;
    }
    return error_create(ERROR_UNAVAILABLE,
                        "you have no burst %u (profctl status lists those that are running)", id);
}

int64_t bursts_update(struct bursts *bursts, int64_t drained_ns)
{
    int64_t due_ns = INT64_MAX;

    for (size_t i = bursts->list.count; i-- > 0;) {
        struct burst *burst = &bursts->list.at[i];

        if (has_outlived_command(burst))
            cut_short(bursts, burst);
        if (burst->until_ns > drained_ns)
            due_ns = MIN(due_ns, burst->until_ns);
        else if (!burst->is_over)
            finish(bursts, burst);
        if (burst->until_ns + LINGER_NS < drained_ns) {
            json_decref(burst->params);
            array_remove(&bursts->list, i);
        }
    }
    return due_ns;
}

void bursts_list(const struct bursts *bursts, burst_list *list)
{
    array_each (burst, &bursts->list) {
        if (!burst->is_over)
            array_push(list, burst->info);
    }
}

/* What the bursts that cover a thread make of the time since `since_ns`. */
struct cover {
    unsigned sources;  /* a bit for each that some burst wants of it, now or lately */
    bool is_within;    /* the sample's own source is wanted at its very time */
    int64_t fast_ns;   /* how much of the time is the fast clock's */
    int64_t unborn_ns; /* how much of the rest came before the thread did */
};

static struct cover find_cover(const struct bursts *bursts, const struct event *event,
                               int64_t since_ns, const struct dictionary *dictionary,
                               uint32_t labels)
{
    int64_t born_ns = (int64_t)event->sample.usage.born_ns, reached_ns = since_ns;
    struct cover cover = {0};

    /* They are in the order of their starts. */
    array_each (burst, &bursts->list) {
        if (!filter_takes_labels(&burst->selector, burst->rights, dictionary, labels))
            continue;
        cover.sources |= 1U << burst->source;
        cover.is_within |= burst->source == event->sample.source &&
                           burst->since_ns <= event->time_ns && event->time_ns < burst->until_ns;

        int64_t from_ns = MAX(reached_ns, burst->since_ns);
        int64_t to_ns = MIN(event->time_ns, burst->until_ns);
        if (burst->source != SOURCE_FAST_CLOCK || to_ns <= from_ns)
            continue;
        if (!cover.fast_ns)
            cover.unborn_ns = MAX(MIN(born_ns, from_ns) - since_ns, 0);
        cover.fast_ns += to_ns - from_ns;
        reached_ns = to_ns;
    }
    return cover;
}

uint64_t bursts_weigh(struct bursts *bursts, const struct event *event,
                      const struct dictionary *dictionary, uint32_t labels, enum profile_kind *kind)
{
    const struct sample_event *sample = &event->sample;
    struct capture *capture = bursts->capture;
    int64_t weight_ns = sample->source <= SOURCE_FAST_CLOCK ? (int64_t)sample->weight : 0;
    struct cover cover = find_cover(bursts, event, event->time_ns - weight_ns, dictionary, labels);

    *kind = kind_of_source[sample->source];
    if (sample->source != SOURCE_CLOCK) {
        if (capture->ops->mute && !(cover.sources & 1U << sample->source))
            capture->ops->mute(capture, sample->source, sample, true);
        return weight_ns ? (uint64_t)cover.fast_ns : cover.is_within * sample->weight;
    }

    /* It may have taken another name, or moved to another cgroup, since it was muted. */
    for (enum sample_source source = SOURCE_FAST_CLOCK; cover.sources >> source; source++) {
        if (capture->ops->mute && cover.sources & 1U << source)
            capture->ops->mute(capture, source, sample, false);
    }
    /* A recorded command starts with its burst, and must not be given the time before both. */
    return (uint64_t)(sample->muted ? weight_ns : weight_ns - cover.fast_ns - cover.unborn_ns);
}
