#include "report/incidents/sentences.h"

#include <math.h>

#include "base/text.h"
#include "protocol/container_names.h"
#include "protocol/units.h"

#define RECENT_BUILD_MS (10 * MS_PER_MINUTE)

static struct units_text size_of(double kib)
{
    return units_format_size((int64_t)(kib * KIB));
}

static void put_process(struct buffer *text, const struct evidence *evidence, uint32_t process)
{
    uint32_t pid = evidence_process(evidence, process)->key.pid;

    buffer_printf(text, pid == TASK_POOLED ? "%s" : "%s[%u]", evidence_comm(evidence, process),
                  pid);
}

static void put_if_any(struct buffer *text, const char *before, const char *name, const char *after)
{
    if (*name)
        buffer_printf(text, "%s%s%s", before, name, after);
}

/* NULL if it is in no container. The caller frees it. */
static char *place_of(const struct evidence *evidence, uint32_t process)
{
    AUTO_JSON json_t *names = evidence_with_container(json_object(), evidence, process);

    return container_describe(names);
}

/* An address says nothing to a reader, so "monitor 0x7f3a" is a monitor, and a futex just a lock.
 */
static void put_lock(struct buffer *text, const char *target)
{
    const char *address = strstr(target, " 0x");
    int length = (int)(address ? (size_t)(address - target) : strlen(target));

    if (!length || text_starts_with(target, "futex") || text_starts_with(target, "0x"))
        buffer_printf(text, "a lock");
    else if (text_starts_with(target, "a lock") || text_starts_with(target, "a pool"))
        buffer_printf(text, "%s", target);
    else if (text_starts_with(target, "a ") || text_starts_with(target, "the ") || *target == '/')
        buffer_printf(text, "a lock on %s", target);
    else
        buffer_printf(text, "%s %.*s", address || text_ends_with(target, "Lock") ? "a" : "the",
                      length, target);
}

static void put_awaited(struct buffer *text, const struct finding *finding)
{

    if (finding->cause == CAUSE_LOCK)
        put_lock(text, finding->target);
    else if (finding->cause == CAUSE_NETWORK)
        buffer_printf(text, "%s", *finding->address ? finding->address : "the network");
    else if (finding->cause == CAUSE_RUNQUEUE)
        buffer_printf(text, "a CPU");
    else if (finding->cause == CAUSE_THROTTLED)
        buffer_printf(text, "its CPU quota");
    else
        buffer_printf(text, finding->cause == CAUSE_DISK ? "the disk" : "memory");
}

/* "8 threads waited", or "it waited 40% of the time". */
static void put_waiters(struct buffer *text, const struct finding *finding, const char *verb)
{
    double count = round(finding->level.rate);
    const char *noun = finding->subject.kind == PROFILE_PARKED                 ? finding->noun
                       : finding->processes >= count && finding->processes > 1 ? "process"
                                                                               : "thread";

    if (finding->level.rate < 0.85)
        buffer_printf(text, "%.0f%% of the time, a %s %s", 100 * finding->level.rate, noun, verb);
    else
        buffer_printf(text, "%s %s%s %s", units_format_count(count).text, noun,
                      count == 1                  ? ""
                      : text_ends_with(noun, "s") ? "es"
                                                  : "s",
                      verb);
}

static void put_wait(struct buffer *text, const struct finding *finding)
{
    buffer_printf(text, finding->blocks_event_loop  ? " had its event loop blocked: "
                        : finding->has_stopped_work ? " stopped working: "
                        : finding->is_standing      ? " was slow all along: "
                                                    : " slowed down: ");
    put_waiters(text, finding, "waited for ");
    put_awaited(text, finding);
    put_if_any(text, " (", finding->headline.function, ")");
}

static void put_deadlock(struct buffer *text, const struct evidence *evidence,
                         const struct finding *finding)
{
    bool is_alone = !finding->blocker.process || finding->blocker.process == finding->process;

    buffer_printf(text, " was in a deadlock%s", is_alone ? "" : " with ");
    if (!is_alone)
        put_process(text, evidence, finding->blocker.process);
    buffer_printf(text, ": ");
    if (is_alone && finding->level.rate >= 1.5) {
        put_waiters(text, finding, "waited for each other's locks");
    } else {
        put_waiters(text, finding, "waited for ");
        put_lock(text, finding->target);
    }
    put_if_any(text, " (", finding->headline.function, ")");
}

static void put_stall(struct buffer *text, const struct finding *finding)
{
    if (finding->is_suspended) {
        buffer_printf(text, " was stopped by a signal");
        return;
    }
    buffer_printf(text, finding->blocks_event_loop ? " had its event loop blocked: "
                                                   : " stopped working: ");
    put_waiters(text, finding, "got stuck");
    put_if_any(text, " in ", finding->headline.function, "");
}

static void put_cpu(struct buffer *text, const struct finding *finding)
{
    if (finding->blocks_event_loop && finding->verdict == VERDICT_CPU) {
        buffer_printf(text, " had its event loop blocked %.0f%% of the time",
                      100 * fmin(excess_of(finding->level) * finding->stretch, 1));
        put_if_any(text, ", by ", finding->headline.function, "");
        return;
    }
    buffer_printf(text, " spent %.2f cores", finding->level.rate);
    if (finding->verdict == VERDICT_GC)
        buffer_printf(text, " on garbage collection");
    buffer_printf(text, ", up from %.2f", finding->level.usual);
    put_if_any(text, finding->verdict == VERDICT_GC ? ", while " : ", in ",
               finding->headline.function, finding->verdict == VERDICT_GC ? " ran" : "");
}

static void put_neighbour(struct buffer *text, const struct finding *finding)
{
    if (finding->cause == CAUSE_RUNQUEUE) {
        put_wait(text, finding);
        if (!finding->blocker.process)
            buffer_printf(text, ", which %s had",
                          *finding->target ? finding->target : "something that profd did not see");
        return;
    }
    buffer_printf(text, " took the CPUs from others");
    if (finding->level.rate > 0)
        buffer_printf(text, ": %.2f cores", finding->level.rate);
    put_if_any(text, ", in ", finding->headline.function, "");
}

static void put_growth(struct buffer *text, const struct finding *finding)
{
    buffer_printf(text, " grew from %s to %s", size_of(finding->level.usual).text,
                  size_of(finding->level.rate).text);
}

static void put_kill(struct buffer *text, const struct evidence *evidence,
                     const struct finding *finding)
{
    uint32_t victim = evidence->process_of[PROFILE_EVENTS][finding->death->labels];

    if (finding->level.usual > 0) {
        put_growth(text, finding);
        buffer_printf(text, victim == finding->process ? " and" : ", and ");
        if (victim != finding->process)
            put_process(text, evidence, victim);
    }
    buffer_printf(text, " was OOM-killed");
    if (finding->limit_kib)
        buffer_printf(text, " at the limit of %s", size_of((double)finding->limit_kib).text);
    else
        buffer_printf(text, " when the host ran out of memory");
}

static void put_crash(struct buffer *text, const struct finding *finding)
{
    const struct process_event *event = &finding->death->event;

    if (event->kind == PROCESS_EXIT)
        buffer_printf(text, " failed with exit code %d", (int)event->code);
    else
        buffer_printf(text,
                      process_event_is_crash(event) ? " crashed with %s" : " was killed by %s",
                      process_event_signal(event).text);
    put_if_any(text, " in ", finding->headline.function, "");
}

static void put_memory(struct buffer *text, const struct finding *finding)
{
    if (finding->subject.kind == PROFILE_WALL) {
        put_wait(text, finding);
    } else if (finding->subject.kind == PROFILE_PARKED) {
        buffer_printf(text, " leaked %ss: they piled up", finding->noun);
        put_if_any(text, " in ", finding->headline.function, "");
        buffer_printf(text, ", from %s to %s", units_format_count(round(finding->level.usual)).text,
                      units_format_count(round(finding->level.rate)).text);
    } else {
        put_growth(text, finding);
        if (finding->limit_kib)
            buffer_printf(text, ", towards its limit of %s",
                          size_of((double)finding->limit_kib).text);
    }
}

uint32_t sentences_culprit(const struct finding *finding)
{
    return finding->verdict == VERDICT_LOCK ? finding->blocker.process ?: finding->process
                                            : finding->process;
}

json_t *sentences_summary(const struct evidence *evidence, const struct finding *finding)
{
    AUTO_BUFFER struct buffer text = {0};

    buffer_printf(&text, "%s", evidence_comm(evidence, finding->process));
    switch (finding->verdict) {
    case VERDICT_CPU:
    case VERDICT_GC:
        put_cpu(&text, finding);
        break;
    case VERDICT_DEADLOCK:
        put_deadlock(&text, evidence, finding);
        break;
    case VERDICT_NEIGHBOUR:
        put_neighbour(&text, finding);
        break;
    case VERDICT_STALL:
        put_stall(&text, finding);
        break;
    case VERDICT_MEMORY:
        put_memory(&text, finding);
        break;
    case VERDICT_OOM_KILL:
        put_kill(&text, evidence, finding);
        break;
    case VERDICT_CRASH:
        put_crash(&text, finding);
        break;
    default:
        put_wait(&text, finding);
    }
    if (finding->times > 1)
        buffer_printf(&text, ", %u times", finding->times);
    return json_text(buffer_string(&text));
}

static void put_blocker(struct buffer *text, const struct evidence *evidence,
                        const struct finding *finding)
{
    static const char *const doing[CAUSE_COUNT] = {
        [CAUSE_CPU] = "running",
        [CAUSE_IDLE] = "idle",
        [CAUSE_SLEEP] = "sleeping",
        [CAUSE_DISK] = "waiting for the disk",
        [CAUSE_LOCK] = "waiting for a lock",
        [CAUSE_NETWORK] = "waiting for the network",
        [CAUSE_MEMORY] = "waiting for memory",
        [CAUSE_GC] = "stopped for garbage collection",
    };
    const struct blocker_share *blocker = &finding->blocker;
    AUTO_FREE char *place = place_of(evidence, blocker->process);
    AUTO_FREE char *own_place = place_of(evidence, finding->process);

    buffer_printf(text, finding->cause == CAUSE_LOCK ? "held by " : "waiting for ");
    put_process(text, evidence, blocker->process);
    if (place && strcmp(place, own_place ?: "") != 0)
        buffer_printf(text, " in %s", place);
    /* A peer that answers quickly is seldom seen at work. */
    if (finding->cause != CAUSE_LOCK && blocker->cause == CAUSE_IDLE)
        return;
    if (doing[blocker->cause] || *blocker->function)
        buffer_printf(text, ", which was %s", doing[blocker->cause] ?: "waiting");
    if (blocker->cause != CAUSE_IDLE)
        put_if_any(text, " in ", blocker->function, "");
}

static void add_line(json_t *lines, struct buffer *text)
{
    if (text->count)
        json_array_append_new(lines, json_text(buffer_string(text)));
    text->count = 0;
}

static void put_new_build(struct buffer *text, const struct evidence *evidence,
                          const struct finding *finding)
{
    array_each (listed, &evidence->events.list) {
        int64_t before_ms = finding->span.since_ms + evidence->grain_ms - listed->event.time_ms;
        uint32_t process = evidence->process_of[PROFILE_EVENTS][listed->labels];

        if (listed->event.kind == PROCESS_NEW_BUILD && before_ms >= 0 &&
            before_ms < RECENT_BUILD_MS && !text->count &&
            evidence_process(evidence, process)->key.comm ==
                evidence_process(evidence, finding->process)->key.comm)
            buffer_printf(text, "a new build of it had just started");
    }
}

json_t *sentences_details(const struct evidence *evidence, const struct finding *finding)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_FREE char *place = place_of(evidence, finding->process);
    json_t *lines = json_array();

    put_if_any(&text, "in ", place ?: "", "");
    add_line(lines, &text);
    if (finding->blocker.process && finding->cause != CAUSE_RUNQUEUE &&
        finding->verdict != VERDICT_DEADLOCK)
        put_blocker(&text, evidence, finding);
    add_line(lines, &text);
    if (finding->verdict == VERDICT_CPU || finding->verdict == VERDICT_STALL)
        put_if_any(&text, "mostly in ", finding->headline.callee, "");
    else if (finding->verdict == VERDICT_DISK)
        put_if_any(&text, "on ", finding->target, "");
    else if (finding->verdict == VERDICT_THROTTLED)
        put_if_any(&text, "cgroup ", finding->target, "");
    else if (finding->verdict == VERDICT_CRASH && finding->level.rate > 0)
        buffer_printf(&text, "it had grown from %s to %s", size_of(finding->level.usual).text,
                      size_of(finding->level.rate).text);
    else if (finding->touched_in)
        put_if_any(&text, "first touched in ", finding->touched_in, "");
    add_line(lines, &text);
    put_new_build(&text, evidence, finding);
    add_line(lines, &text);
    return lines;
}

json_t *sentences_symptom(const struct finding *finding)
{
    AUTO_BUFFER struct buffer text = {0};

    if (finding->subject.kind == PROFILE_CPU) {
        buffer_printf(&text,
                      finding->verdict == VERDICT_GC ? "collecting garbage" : "using more CPU");
    } else if (finding->subject.kind == PROFILE_MEMORY || finding->subject.site) {
        buffer_printf(&text, finding->verdict == VERDICT_STALL ? "stuck" : "growing");
    } else {
        buffer_printf(&text, "waiting for ");
        put_awaited(&text, finding);
    }
    return json_text(buffer_string(&text));
}
