#include "record/processes/events.h"

#include <sys/wait.h>

#include "base/hash.h"
#include "profile/cut.h"
#include "profile/process_event.h"
#include "profile/service_key.h"

/* How soon a start must follow an end to be a restart. Supervisors back off from a service that
 * keeps failing, Kubernetes to five minutes. */
#define RESTART_WITHIN_NS (15 * NS_PER_S)
#define BACKED_OFF_WITHIN_NS (330 * NS_PER_S)

/* A service that keeps dying must not take the room for detail from all others. */
#define KEEP_DETAIL_AGAIN_NS (3600 * NS_PER_S)

enum {
    MAX_SERVICES = 4096,

    /* A process that succeeds sooner, or has woken less often, was a job or a pause in a script.
     * The next one is no restart. */
    SERVICE_UNITS = 6,
    SERVICE_SIGHTINGS = 5,
};

struct rate {
    int64_t interval_ns, burst;
};

static const struct rate service_rate = {10 * NS_PER_S, 200}, host_rate = {2 * NS_PER_S, 2000};

struct service {
    uint64_t key;
    struct event_quota quotas[2];
    int64_t skipped;
    int64_t kept_ns;

    /* Its last end that a restart may follow. */
    int64_t ended_ns, restart_until_ns;
    uint32_t ended_pid, restarted_pid;

    char build[BUILD_ID_SIZE];
    uint64_t place; /* a hash of that program's path and exact cgroup */
};

void events_init(struct events *events, const struct tracker_options *options)
{
    *events = (struct events){options, TABLE_BY_KEY(struct service)};
}

void events_deinit(struct events *events)
{
    table_clear(&events->services);
}

static const char *label_text(const struct events *events, uint32_t labels, enum label label)
{
    const struct dictionary *dictionary = events->options->resolver->dictionary;

    return dictionary_string(dictionary, dictionary_labels(dictionary, labels)->of[label]);
}

static uint64_t key_of(const struct events *events, uint32_t labels)
{
    return service_key(events->options->resolver->dictionary, labels);
}

static struct service *service_of(struct events *events, uint32_t labels)
{
    uint64_t key = key_of(events, labels);

    if (events->services.count >= MAX_SERVICES && !table_find(&events->services, &key))
        table_reset(&events->services);
    return table_ensure(&events->services, &key);
}

static bool take_from(struct event_quota *quota, struct rate rate, int64_t now_ns)
{
    int64_t full_ns = MAX(quota->full_ns, now_ns) + rate.interval_ns;

    if (full_ns - now_ns > rate.burst * rate.interval_ns)
        return false;
    quota->full_ns = full_ns;
    return true;
}

static void enter(struct events *events, struct service *service,
                  const struct tracked_process *process, int64_t time_ns,
                  struct process_event event)
{
    struct bucket_writer *writer = events->options->bucket_writer;
    struct dictionary *dictionary = &writer->dictionary;
    bool is_failure = process_event_is_failure(&event);
    bool has_stack = event.kind == PROCESS_SIGNAL && event.code == process->crash.signal;
    struct labels labels = tracked_labels(dictionary, process->labels);
    uint32_t id = has_stack ? process->crash.labels : dictionary_add_labels(dictionary, &labels);

    if (!take_from(&service->quotas[is_failure], service_rate, time_ns) ||
        !take_from(&events->quotas[is_failure], host_rate, time_ns)) {
        service->skipped++;
        return;
    }
    event.time_ms = (time_ns + writer->wall_offset_ns) / NS_PER_MS;
    event.skipped = service->skipped;
    service->skipped = 0;
    profile_add(&writer->bucket.profiles[PROFILE_EVENTS], process_event_put(dictionary, id, &event),
                has_stack && process->crash.stack ? process->crash.stack
                                                  : cut_add_root(dictionary, CUT_NOT_SAMPLED),
                (struct amount){1, 1, 1});
}

static bool is_restart(const struct service *service, int64_t born_ns)
{
    return service && service->ended_pid && born_ns >= service->ended_ns - NS_PER_S &&
           born_ns <= service->restart_until_ns;
}

bool events_may_be_restart(struct events *events, const struct tracked_process *process)
{
    return is_restart(service_of(events, process->labels), process->born_ns);
}

bool events_are_of_one_service(const struct events *events, const struct tracked_process *a,
                               const struct tracked_process *b)
{
    return key_of(events, a->labels) == key_of(events, b->labels);
}

/* Gives no object if the process has gone. */
static struct location locate_program(const struct events *events,
                                      const struct tracked_process *process, int64_t now_ns)
{
    struct processes *processes = events->options->resolver->processes;
    struct task_ref now = process->seen;
    struct location location = {0};

    now.time_ns = now_ns;

    struct process *known = processes_find(processes, &now);
    const struct mapping *program = address_space_find_program(process_space(known));
    if (program)
        processes_locate(processes, known, &now, program->start, &location);
    return location;
}

/* Two programs of one name may run side by side, and neither replaces the other. */
static void note_build(struct events *events, struct service *service,
                       const struct tracked_process *process, int64_t now_ns)
{
    struct location program = locate_program(events, process, now_ns);
    struct process_event event = {.kind = PROCESS_NEW_BUILD};

    if (!program.object || !program.path)
        return;

    const char *identity = program.object->identity;
    bool has_workload = *label_text(events, process->labels, LABEL_WORKLOAD);
    uint64_t place = hash_text(
        program.path,
        has_workload ? 0 : hash_text(label_text(events, process->labels, LABEL_CGROUP), 0));
    snprintf(event.build, sizeof event.build, "%.*s", (int)strcspn(identity, "@"), identity);
    snprintf(event.previous_build, sizeof event.previous_build, "%s", service->build);
    if (*service->build && strcmp(event.build, service->build) != 0 &&
        process->born_ns > events->options->started_ns &&
        (service->restarted_pid == process->seen.pid || place == service->place))
        enter(events, service, process, process->born_ns, event);
    memcpy(service->build, event.build, sizeof service->build);
    service->place = place;
}

void events_start(struct events *events, struct tracked_process *process, int64_t now_ns)
{
    struct service *service = service_of(events, process->labels);
    struct process_event event = {.kind = PROCESS_START};

    process->is_announced = true;
    if (is_restart(service, process->born_ns)) {
        event = (struct process_event){.kind = PROCESS_RESTART,
                                       .previous_pid = service->ended_pid,
                                       .down_ms = MAX(process->born_ns - service->ended_ns, 0) /
                                                  NS_PER_MS};
        service->ended_pid = 0;
        service->restarted_pid = process->seen.pid;
    }
    /* One that comes into the scope at some age did not start in profd's sight. */
    if (process->born_ns > events->options->started_ns &&
        now_ns - process->born_ns < PROCESS_EVENT_DELAY_MS * NS_PER_MS)
        enter(events, service, process, process->born_ns, event);
    note_build(events, service, process, now_ns);
}

static struct process_event describe_end(const struct process_end *end, int64_t age_ns)
{
    struct process_event event = {
        .kind = PROCESS_EXIT, .age_ms = age_ns / NS_PER_MS, .code = EXIT_CODE_UNKNOWN};

    if (!end)
        return event;
    event.kind = end->is_oom_kill           ? PROCESS_OOM_KILL
                 : WIFSIGNALED(end->status) ? PROCESS_SIGNAL
                                            : PROCESS_EXIT;
    event.code = WIFSIGNALED(end->status) ? WTERMSIG(end->status) : WEXITSTATUS(end->status);
    if (end->is_oom_kill) {
        event.peak_kib = (int64_t)tracker_kib_of(end->peak_pages);
        event.limit_kib = (int64_t)tracker_kib_of(end->limit_pages);
    }
    return event;
}

static bool is_death(const struct process_event *event)
{
    return event->kind == PROCESS_OOM_KILL || process_event_is_crash(event);
}

bool events_want_end(struct events *events, const struct process_end *end, uint32_t labels,
                     int64_t born_ns, int64_t now_ns)
{
    struct process_event event = describe_end(end, now_ns - born_ns);

    if (is_death(&event))
        return true;
    return process_event_is_failure(&event) &&
           (now_ns - born_ns >= tracker_unit_ns(events->options) / 5 ||
            is_restart(table_find(&events->services, &(uint64_t){key_of(events, labels)}),
                       born_ns));
}

/* A copy of its parent, such as a database's backend, comes and goes with the work. */
static bool is_worker(const struct events *events, const struct tracked_process *process)
{
    return process_is_fork(processes_find(events->options->resolver->processes, &process->seen));
}

static void expect_restart(const struct events *events, struct service *service,
                           const struct tracked_process *process, const struct process_event *event)
{
    bool is_failure = process_event_is_failure(event);
    bool was_job = event->kind == PROCESS_EXIT && event->code <= 0 &&
                   (event->age_ms * NS_PER_MS < SERVICE_UNITS * tracker_unit_ns(events->options) ||
                    process->sightings < SERVICE_SIGHTINGS);

    if (!is_failure && (was_job || is_worker(events, process)))
        return;
    service->ended_ns = process->ended_ns;
    service->ended_pid = process->seen.pid;
    service->restart_until_ns =
        process->ended_ns + (is_failure && service->restarted_pid == process->seen.pid
                                 ? BACKED_OFF_WITHIN_NS
                                 : RESTART_WITHIN_NS);
}

void events_end(struct events *events, struct tracked_process *process,
                const struct process_end *end)
{
    struct process_event event = describe_end(end, process->ended_ns - process->born_ns);

    if (!process->is_announced) {
        if (!events_want_end(events, end, process->labels, process->born_ns, process->ended_ns))
            return;
        if (events_may_be_restart(events, process))
            events_start(events, process, process->ended_ns);
    }

    struct service *service = service_of(events, process->labels);
    enter(events, service, process, process->ended_ns, event);
    expect_restart(events, service, process, &event);
    if (is_death(&event) &&
        (!service->kept_ns || process->ended_ns > service->kept_ns + KEEP_DETAIL_AGAIN_NS)) {
        service->kept_ns = process->ended_ns;
        events->options->bucket_writer->bucket.has_death = true;
    }
}
