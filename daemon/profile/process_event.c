#include "profile/process_event.h"

#include <signal.h>
#include <stdio.h>

#include "base/json.h"

#define LAYOUT "[i, I, I, I, I, I, I, I, I, s, s]"

const char *process_event_name(enum process_event_kind kind)
{
    static const char *const names[PROCESS_EVENT_KINDS] = {
        [PROCESS_EXIT] = "exit",   [PROCESS_SIGNAL] = "signal",   [PROCESS_OOM_KILL] = "oom_kill",
        [PROCESS_START] = "start", [PROCESS_RESTART] = "restart", [PROCESS_NEW_BUILD] = "new_build",
    };
    return names[kind];
}

struct units_text process_event_signal(const struct process_event *event)
{
    const char *name = sigabbrev_np((int)event->code);
    struct units_text text;

    if (name)
        snprintf(text.text, sizeof text.text, "SIG%s", name);
    else
        snprintf(text.text, sizeof text.text, "signal %d", (int)event->code);
    return text;
}

bool process_event_is_crash(const struct process_event *event)
{
    int64_t signal = event->kind == PROCESS_SIGNAL ? event->code : 0;

    return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
           signal == SIGABRT || signal == SIGTRAP || signal == SIGSYS || signal == SIGXCPU ||
           signal == SIGXFSZ;
}

/* Shells and some runtimes catch a signal, and exit with a code that names it. */
bool process_event_is_failure(const struct process_event *event)
{
    int64_t signal = event->kind == PROCESS_EXIT ? event->code - SHELL_SIGNAL_BASE : event->code;

    return process_event_is_end(event) && event->code > 0 && signal != SIGTERM &&
           signal != SIGINT && signal != SIGHUP && signal != SIGQUIT && signal != SIGPIPE;
}

uint32_t process_event_put(struct dictionary *dictionary, uint32_t id,
                           const struct process_event *event)
{
    struct labels labels = *dictionary_labels(dictionary, id);
    AUTO_BUFFER struct buffer text = {0};
    AUTO_JSON json_t *fields =
        json_pack(LAYOUT, (int)event->kind, (json_int_t)event->time_ms, (json_int_t)event->skipped,
                  (json_int_t)event->age_ms, (json_int_t)event->code, (json_int_t)event->peak_kib,
                  (json_int_t)event->limit_kib, (json_int_t)event->previous_pid,
                  (json_int_t)event->down_ms, event->build, event->previous_build);

    json_write(fields, &text);
    labels.of[LABEL_EVENT] = dictionary_add_string(dictionary, buffer_string(&text));
    return dictionary_add_labels(dictionary, &labels);
}

bool process_event_take(const struct dictionary *dictionary, uint32_t labels,
                        struct process_event *event)
{
    uint32_t text = dictionary_labels(dictionary, labels)->of[LABEL_EVENT];
    AUTO_JSON json_t *fields = json_loads(dictionary_string(dictionary, text), 0, NULL);
    int64_t *const numbers[] = {&event->time_ms,      &event->skipped,  &event->age_ms,
                                &event->code,         &event->peak_kib, &event->limit_kib,
                                &event->previous_pid, &event->down_ms};
    char *const builds[] = {event->build, event->previous_build};
    size_t place = 0;

    event->kind = (enum process_event_kind)json_integer_value(json_array_get(fields, place++));
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        *numbers[i] = json_integer_value(json_array_get(fields, place++)) % (INT64_MAX >> 12);
    for (size_t i = 0; i < COUNT_OF(builds); i++)
        snprintf(builds[i], BUILD_ID_SIZE, "%s",
                 json_string_value(json_array_get(fields, place++)) ?: "");
    return json_array_size(fields) >= place && event->kind < PROCESS_EVENT_KINDS;
}
