/* What happened to a process at one moment. It is stored as the text of a label. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/clock.h"
#include "profile/dictionary.h"
#include "protocol/units.h"

/* The numbers are stored. Events of one moment are listed in this order. */
enum process_event_kind {
    PROCESS_EXIT,
    PROCESS_SIGNAL,
    PROCESS_OOM_KILL,
    PROCESS_START,
    PROCESS_RESTART, /* a start that follows the end of the same service */
    PROCESS_NEW_BUILD,
    PROCESS_EVENT_KINDS
};

/* An event is in a bucket that begins before this long after it. */
#define PROCESS_EVENT_DELAY_MS (30 * MS_PER_S)

enum {
    BUILD_ID_SIZE = 41,
    EXIT_CODE_UNKNOWN = -1,
    SHELL_SIGNAL_BASE = 128, /* a shell exits with this plus the signal that ended its child */
};

struct process_event {
    enum process_event_kind kind;
    int64_t time_ms;
    int64_t skipped; /* events of its service just before it, which were too many to keep */

    /* Of an end. */
    int64_t age_ms;
    int64_t code; /* the exit code, or the signal */
    int64_t peak_kib, limit_kib;

    /* Of a restart, or a new build. */
    int64_t previous_pid, down_ms;
    char build[BUILD_ID_SIZE], previous_build[BUILD_ID_SIZE];
};

const char *process_event_name(enum process_event_kind kind);

static inline bool process_event_is_end(const struct process_event *event)
{
    return event->kind <= PROCESS_OOM_KILL;
}

/* Such as SIGSEGV. */
struct units_text process_event_signal(const struct process_event *event);

/* Whether its signal is one that a program brings on itself. */
bool process_event_is_crash(const struct process_event *event);

/* Whether it ended in any way but by success, or by being told to stop. */
bool process_event_is_failure(const struct process_event *event);

/* Returns the labels of its row, which are the labels `id` with the event added. */
uint32_t process_event_put(struct dictionary *dictionary, uint32_t id,
                           const struct process_event *event);

/* Returns false if the labels have none. */
bool process_event_take(const struct dictionary *dictionary, uint32_t labels,
                        struct process_event *event);
