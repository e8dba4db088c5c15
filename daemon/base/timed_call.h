/* Runs work that may hang, such as reading another program's file, on a thread that can be left
 * behind. To the caller it is a function call with a deadline. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Used by one thread at a time. */
struct timed_calls;

struct timed_calls *timed_calls_create(int64_t deadline_ns);
void timed_calls_destroy(struct timed_calls *timed_calls);

/* Runs `run(argument)` and returns true, or gives up and returns false. In that case the argument
 * is no longer the caller's: `discard` gets it, perhaps much later and on another thread. So `run`
 * may touch nothing else.
 *
 * `resource` says what could hang, such as a device. While one timed call for it is overdue,
 * others for it are given up at once. If it is late again soon, that lasts for a while after. */
bool timed_calls_run(struct timed_calls *timed_calls, uint64_t resource, void (*run)(void *),
                     void (*discard)(void *), void *argument);

/* The same, for work that would be late every time, such as parsing a huge file. It returns the
 * argument that was run, or NULL. A late result is kept for a while, and the next call with the
 * same `*ticket` gets that in place of its own. `*ticket` starts as 0. `discard` must not block. */
void *timed_calls_run_keeping(struct timed_calls *timed_calls, uint64_t resource,
                              void (*run)(void *), void (*discard)(void *), void *argument,
                              uint64_t *ticket);
