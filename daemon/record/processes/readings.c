#include "record/processes/readings.h"

#include <math.h>

#include "base/hash.h"

/* Swapping and reclaim change even a process that sleeps. */
#define ASLEEP_REST_NS (120 * NS_PER_S)
#define PLACE_AGAIN_NS (300 * NS_PER_S)

enum {
    READS_PER_S = 100,
    MAX_ALLOWANCE = 1000,

    /* A running process rests between a fifth of a unit and this many. */
    MAX_REST_UNITS = 3,
    MANY_FAULTS = 512, /* it may have grown, and so rests less */

    /* A smaller change waits for the next minute's row. */
    LEAST_CHANGE_KIB = 512,
    LEAST_CHANGE_PARTS = 100,
};

struct memory_cgroup {
    char *folder;
    size_t mount_length;
    struct memory_record memory;
    uint32_t member; /* the labels of one of its processes, in this round; 0 if it has none left */
    bool has_changed;
};

static void destroy_cgroup(struct memory_cgroup *cgroup)
{
    memory_free(cgroup->folder);
    memory_free(cgroup);
}

void readings_deinit(struct readings *readings)
{
    map_each (entry, &readings->cgroups)
        destroy_cgroup(entry->value);
    map_deinit(&readings->cgroups);
}

static int64_t open_period(const struct readings *readings)
{
    return readings->options->bucket_writer->bucket.span.since_ms / MS_PER_MINUTE;
}

bool readings_are_owed(const struct readings *readings)
{
    return readings->period != open_period(readings);
}

void readings_begin(struct readings *readings, int64_t elapsed_ns)
{
    readings->allowance =
        fmin(readings->allowance + READS_PER_S * (double)elapsed_ns / NS_PER_S, MAX_ALLOWANCE);
    readings->period = open_period(readings);
    map_each (entry, &readings->cgroups)
        ((struct memory_cgroup *)entry->value)->member = 0;
}

static bool differs(uint64_t a_kib, uint64_t b_kib)
{
    return MAX(a_kib, b_kib) - MIN(a_kib, b_kib) >=
           MAX(LEAST_CHANGE_KIB, b_kib / LEAST_CHANGE_PARTS);
}

static bool has_changed(const struct memory_record *memory)
{
    const struct footprint *now = &memory->latest, *before = &memory->written;

    return memory->has_new_labels || differs(now->resident_kib, before->resident_kib) ||
           differs(now->anonymous_kib, before->anonymous_kib) ||
           differs(now->swapped_kib, before->swapped_kib) ||
           differs(now->peak_kib, before->peak_kib) || now->limit_kib != before->limit_kib;
}

/* A peak that has risen since the last row was reached in between. */
static void write_row(const struct readings *readings, struct memory_record *memory,
                      struct labels labels, const struct memory_cgroup *cgroup, bool has_ended)
{
    struct bucket_writer *writer = readings->options->bucket_writer;
    const struct footprint *now = &memory->latest;
    bool has_new_peak = memory->written_period && now->peak_kib > memory->written.peak_kib;
    struct usage usage = {{
        [MEASURE_FIRST_RESIDENT_KIB] = now->resident_kib,
        [MEASURE_PEAK_RESIDENT_KIB] = MAX(has_new_peak ? now->peak_kib : 1, now->resident_kib),
        [MEASURE_RESIDENT_KIB] = now->resident_kib,
        [MEASURE_ANONYMOUS_KIB] = now->anonymous_kib,
        [MEASURE_SWAPPED_KIB] = now->swapped_kib,
        [MEASURE_LIMIT_KIB] = now->limit_kib,
        [MEASURE_HAS_ENDED] = has_ended,
    }};
    uint32_t path =
        dictionary_add_string(&writer->dictionary, cgroup && cgroup->folder[cgroup->mount_length]
                                                       ? cgroup->folder + cgroup->mount_length
                                                       : "/");

    labels.of[LABEL_TARGET] = path == labels.of[LABEL_CGROUP] ? 0 : path;
    bucket_add_usage(&writer->bucket, dictionary_add_labels(&writer->dictionary, &labels), &usage);
    memory->written = *now;
    memory->has_new_labels = false;
    memory->written_period = readings->period;
}

static void write_process(const struct readings *readings, struct tracked_process *process)
{
    write_row(readings, &process->memory,
              tracked_labels(&readings->options->bucket_writer->dictionary, process->labels),
              process->cgroup, process->ended_ns);
}

static void place(struct readings *readings, struct tracked_process *process, int64_t now_ns)
{
    const struct sample_resolver *resolver = readings->options->resolver;
    size_t mount_length = 0;
    AUTO_FREE char *folder = footprint_find_cgroup(resolver->proc_fd, resolver->cgroups,
                                                   process->seen.pid, &mount_length);
    uint64_t key = folder ? hash_text(folder, 0) : 0;

    process->placed_ns = now_ns;
    process->cgroup = folder ? map_get(&readings->cgroups, key) : NULL;
    if (folder && !process->cgroup) {
        process->cgroup = memory_new(struct memory_cgroup);
        *process->cgroup = (struct memory_cgroup){TAKE(folder), mount_length};
        footprint_of_cgroup(process->cgroup->folder, &process->cgroup->memory.latest);
        map_put(&readings->cgroups, key, process->cgroup);
    }
}

/* A first thread that has exited tells nothing of the memory. */
static enum footprint_outcome read_process(const struct readings *readings,
                                           const struct tracked_process *process,
                                           struct footprint *footprint)
{
    int proc_fd = readings->options->resolver->proc_fd;
    uint32_t pid = process->seen.pid;
    enum footprint_outcome outcome = footprint_of_process(proc_fd, pid, pid, footprint);

    return outcome == FOOTPRINT_UNKNOWN
               ? footprint_of_process(proc_fd, pid, process->seen.tid, footprint)
               : outcome;
}

bool readings_is_gone(const struct readings *readings, const struct tracked_process *process)
{
    return read_process(readings, process, &(struct footprint){0}) == FOOTPRINT_GONE;
}

/* Those that are overdue may overdraw the allowance, so that none waits for ever behind others. */
static bool is_due(const struct readings *readings, const struct tracked_process *process,
                   int64_t now_ns)
{
    int64_t rested_ns = now_ns - (process->memory.read_ns ?: process->born_ns);
    int64_t rest_ns = !process->has_run               ? ASLEEP_REST_NS
                      : process->faults < MANY_FAULTS ? process->rest_ns
                                                      : process->rest_ns / 8;

    return rested_ns >= MAX(rest_ns, tracker_unit_ns(readings->options) / 5) &&
           readings->allowance > (rested_ns > 2 * ASLEEP_REST_NS ? -MAX_ALLOWANCE : 0);
}

static bool take_reading(struct readings *readings, struct tracked_process *process, int64_t now_ns)
{
    int64_t unit_ns = tracker_unit_ns(readings->options);
    enum footprint_outcome outcome = read_process(readings, process, &process->memory.latest);

    readings->allowance--;
    process->memory.read_ns = now_ns;
    process->has_run = false;
    process->faults = 0;
    process->missing_ns = outcome == FOOTPRINT_GONE ? now_ns : 0;
    if (outcome != FOOTPRINT_READ)
        return false;
    /* A new process may yet be moved to its cgroup. */
    if (!process->placed_ns ||
        now_ns - process->placed_ns > MIN(process->placed_ns - process->born_ns, PLACE_AGAIN_NS))
        place(readings, process, now_ns);
    process->memory.latest.limit_kib =
        process->cgroup ? process->cgroup->memory.latest.limit_kib : 0;
    process->rest_ns = has_changed(&process->memory)
                           ? unit_ns / 5
                           : MIN(2 * MAX(process->rest_ns, unit_ns / 5), MAX_REST_UNITS * unit_ns);
    return true;
}

void readings_relabel(const struct readings *readings, struct tracked_process *process,
                      uint32_t labels)
{
    const struct dictionary *dictionary = &readings->options->bucket_writer->dictionary;

    if (process->memory.written_period && labels != process->labels) {
        struct labels old = tracked_labels(dictionary, process->labels),
                      now = tracked_labels(dictionary, labels);

        if (memcmp(&old, &now, sizeof now) != 0) {
            process->memory.has_new_labels = true;
            process->rest_ns = 0;
        }
    }
    process->labels = labels;
}

bool readings_update(struct readings *readings, struct tracked_process *process, int64_t now_ns)
{
    struct memory_record *memory = &process->memory;
    bool is_read = !process->missing_ns && is_due(readings, process, now_ns) &&
                   take_reading(readings, process, now_ns);
    bool is_new = is_read && has_changed(memory);

    if (memory->latest.resident_kib && !process->missing_ns &&
        (is_new || memory->written_period != readings->period))
        write_process(readings, process);
    if (process->cgroup) {
        process->cgroup->member = process->labels;
        process->cgroup->has_changed |= is_new;
    }
    return is_read;
}

static struct labels labels_of_cgroup(const struct labels *member)
{
    struct labels labels = labels_of_service(member);

    labels.of[LABEL_COMM] = labels.of[LABEL_UID] = 0;
    labels.of[LABEL_PRIVILEGED] = true;
    return labels;
}

/* Its row has no process and no user, so only an administrator sees it. */
static void update_cgroup(const struct readings *readings, struct memory_cgroup *cgroup,
                          int64_t now_ns)
{
    const struct dictionary *dictionary = &readings->options->bucket_writer->dictionary;
    const struct labels *member = dictionary_labels(dictionary, cgroup->member);
    struct memory_record *memory = &cgroup->memory;
    bool is_owed = memory->written_period != readings->period;

    if (!is_owed && !(cgroup->has_changed &&
                      now_ns - memory->read_ns >= tracker_unit_ns(readings->options) / 2))
        return;
    cgroup->has_changed = false;
    memory->read_ns = now_ns;
    if (!footprint_of_cgroup(cgroup->folder, &memory->latest))
        memory->written_period = readings->period;
    else if (is_owed || has_changed(memory))
        write_row(readings, memory, labels_of_cgroup(member), cgroup, false);
}

void readings_finish(struct readings *readings, int64_t now_ns)
{
    AUTO_ARRAY ARRAY(uint64_t) empty = {0};

    map_each (entry, &readings->cgroups) {
        struct memory_cgroup *cgroup = entry->value;

        if (cgroup->member)
            update_cgroup(readings, cgroup, now_ns);
        else
            array_push(&empty, entry->key);
    }
    array_each (key, &empty)
        destroy_cgroup(map_remove(&readings->cgroups, *key));
}

void readings_end(struct readings *readings, struct tracked_process *process,
                  const struct process_end *end)
{
    struct footprint *last = &process->memory.latest;
    uint64_t peak_kib = end ? tracker_kib_of(end->peak_pages) : 0;

    /* It may have done most of its growing since the last reading. */
    if (end && end->is_oom_kill) {
        if (peak_kib > last->peak_kib) {
            last->anonymous_kib += peak_kib - MIN(last->resident_kib, peak_kib);
            last->resident_kib = last->peak_kib = peak_kib;
        }
        last->limit_kib = tracker_kib_of(end->limit_pages) ?: last->limit_kib;
    }
    if (last->resident_kib)
        write_process(readings, process);
    if (process->cgroup)
        process->cgroup->has_changed = true;
    process->cgroup = NULL;
}
