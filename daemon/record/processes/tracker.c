#include "record/processes/tracker.h"

#include "base/map.h"
#include "record/processes/events.h"
#include "record/processes/growth.h"
#include "record/processes/readings.h"

/* How long the true account of an end may lag behind /proc, and news of a thread behind that. */
#define LATE_NEWS_NS (2 * NS_PER_S)
#define UPDATE_INTERVAL_NS (NS_PER_S / 2)

enum {
    MAX_PROCESSES = 1 << 15,
    NOTABLE_SAMPLES = 50, /* a process that has so many is worth its events at any age */
};

struct tracker {
    struct tracker_options options;
    struct map by_pid;
    struct events events;
    struct readings readings;
    struct growths growths;
    int64_t updated_ns;
};

struct tracker *tracker_create(const struct tracker_options *options)
{
    struct tracker *tracker = memory_new(struct tracker);

    tracker->options = *options;
    events_init(&tracker->events, &tracker->options);
    tracker->readings.options = tracker->growths.options = &tracker->options;
    return tracker;
}

void tracker_destroy(struct tracker *tracker)
{
    map_each (entry, &tracker->by_pid)
        memory_free(entry->value);
    map_deinit(&tracker->by_pid);
    events_deinit(&tracker->events);
    readings_deinit(&tracker->readings);
    memory_free(tracker);
}

/* `end` is NULL if only /proc has told of it. */
static void end_process(struct tracker *tracker, struct tracked_process *process, int64_t time_ns,
                        const struct process_end *end)
{
    if (process->ended_ns)
        return;
    process->ended_ns = time_ns;
    growths_stop(&tracker->growths, process);
    readings_end(&tracker->readings, process, end);
    events_end(&tracker->events, process, end);
}

static bool is_another(const struct tracked_process *process, const struct sample_event *seen)
{
    if (process->seen.exec_count && seen->exec_count)
        return process->seen.start_ns != seen->start_ns;
    return process->ended_ns && (int64_t)seen->start_ns > process->ended_ns;
}

/* NULL if it is not tracked. */
static struct tracked_process *find(struct tracker *tracker, const struct event *event,
                                    const struct sample_event *seen)
{
    struct tracked_process *process = map_get(&tracker->by_pid, event->pid);

    if (!process || !is_another(process, seen))
        return process;
    end_process(tracker, process, process->missing_ns ?: event->time_ns, NULL);
    memory_free(map_remove(&tracker->by_pid, event->pid));
    return NULL;
}

void tracker_note_thread(struct tracker *tracker, const struct event *event,
                         const struct sample_event *seen, uint32_t labels, uint64_t faults)
{
    struct tracked_process *process = find(tracker, event, seen);

    if (!process && event->pid && tracker->by_pid.count < MAX_PROCESSES) {
        process = memory_new(struct tracked_process);
        process->born_ns = MIN((int64_t)seen->start_ns, event->time_ns);
        map_put(&tracker->by_pid, event->pid, process);
    }
    if (!process || process->ended_ns)
        return;
    process->has_run = true;
    process->sightings += process->sightings < UINT32_MAX;
    process->faults += faults;
    process->cpu_samples += event->type == EVENT_SAMPLE;
    if (event->time_ns > process->missing_ns)
        process->missing_ns = 0;
    /* /proc knows neither the start nor the count of execs exactly. */
    if (seen->exec_count < process->seen.exec_count)
        return;
    readings_relabel(&tracker->readings, process, labels);
    process->seen = (struct task_ref){.pid = event->pid,
                                      .tid = seen->tid,
                                      .start_ns = seen->start_ns,
                                      .exec_count = seen->exec_count,
                                      .time_ns = event->time_ns};
}

void tracker_note_signal(struct tracker *tracker, const struct event *event, struct entry entry)
{
    tracker_note_thread(tracker, event, &event->sample, entry.labels, 0);

    struct tracked_process *process = map_get(&tracker->by_pid, event->pid);
    if (process && process->crash.signal != event->sample.weight)
        process->crash = (struct crash){entry.labels, entry.stack, (uint32_t)event->sample.weight};
}

static void announce_if_due(struct tracker *tracker, struct tracked_process *process,
                            int64_t now_ns)
{
    if (!process->is_announced &&
        (now_ns - process->born_ns >= tracker_unit_ns(&tracker->options) ||
         process->cpu_samples >= NOTABLE_SAMPLES))
        events_start(&tracker->events, process, now_ns);
}

/* Of two processes that might be a restart, the one that goes on is. */
static void announce_survivors(struct tracker *tracker, const struct tracked_process *ending,
                               int64_t now_ns)
{
    if (ending->is_announced || !events_may_be_restart(&tracker->events, ending))
        return;
    map_each (entry, &tracker->by_pid) {
        struct tracked_process *other = entry->value;

        if (other != ending && !other->is_announced && !other->ended_ns && !other->missing_ns &&
            events_are_of_one_service(&tracker->events, other, ending) &&
            events_may_be_restart(&tracker->events, other))
            events_start(&tracker->events, other, now_ns);
    }
}

void tracker_note_end(struct tracker *tracker, const struct event *event, uint32_t labels)
{
    const struct sample_event *seen = &event->sample;
    struct tracked_process *process = find(tracker, event, seen);
    bool is_wanted = events_want_end(&tracker->events, &seen->end, labels, (int64_t)seen->start_ns,
                                     event->time_ns);

    /* It may have executed another program since it was last seen. */
    if (process ? process->seen.exec_count != seen->exec_count && is_wanted : is_wanted) {
        tracker_note_thread(tracker, event, seen,
                            sample_resolver_label(tracker->options.resolver, event, seen).labels,
                            0);
        process = map_get(&tracker->by_pid, event->pid);
    }
    if (!process || process->ended_ns)
        return;
    announce_if_due(tracker, process, event->time_ns);
    if (is_wanted)
        announce_survivors(tracker, process, event->time_ns);
    end_process(tracker, process, event->time_ns, &seen->end);
}

void tracker_note_exit(struct tracker *tracker, const struct event *event)
{
    struct tracked_process *process = map_get(&tracker->by_pid, event->pid);

    if (process && !process->ended_ns && readings_is_gone(&tracker->readings, process))
        process->missing_ns = event->time_ns;
}

static void update_process(struct tracker *tracker, struct tracked_process *process, int64_t now_ns)
{
    if (process->missing_ns && now_ns > process->missing_ns + LATE_NEWS_NS)
        end_process(tracker, process, process->missing_ns, NULL);
    if (process->ended_ns)
        return;
    if (readings_update(&tracker->readings, process, now_ns))
        growths_update(&tracker->growths, process, now_ns);
    if (!process->missing_ns)
        announce_if_due(tracker, process, now_ns);
}

void tracker_update(struct tracker *tracker, int64_t now_ns, bool is_awaited)
{
    AUTO_ARRAY id_list ended = {0};

    if (now_ns < tracker->updated_ns + UPDATE_INTERVAL_NS / (is_awaited ? 5 : 1) &&
        !readings_are_owed(&tracker->readings))
        return;
    readings_begin(&tracker->readings, now_ns - tracker->updated_ns);
    tracker->updated_ns = now_ns;
    map_each (entry, &tracker->by_pid) {
        struct tracked_process *process = entry->value;

        update_process(tracker, process, now_ns);
        if (process->ended_ns && now_ns > process->ended_ns + 2 * LATE_NEWS_NS)
            array_push(&ended, process->seen.pid);
    }
    array_each (pid, &ended)
        memory_free(map_remove(&tracker->by_pid, *pid));
    readings_finish(&tracker->readings, now_ns);
}

void tracker_carry_over(struct tracker *tracker, struct merge *merge)
{
    map_each (entry, &tracker->by_pid) {
        struct tracked_process *process = entry->value;

        if (process->ended_ns)
            continue;
        process->labels = merge_labels(merge, process->labels);
        process->crash.labels = merge_labels(merge, process->crash.labels);
        process->crash.stack = merge_stack(merge, process->crash.stack);
    }
}
