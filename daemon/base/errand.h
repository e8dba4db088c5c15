/* Runs work that may hang, such as reading another program's file, on a thread that can be left
 * behind. To the caller it is a function call with a deadline. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Used by one thread at a time. */
struct errands;

struct errands *errands_create(int64_t deadline_ns);
void errands_destroy(struct errands *errands);

/* Runs `run(argument)` and returns true, or gives up and returns false. In that case the argument
 * is no longer the caller's: `discard` gets it, perhaps much later and on another thread. So `run`
 * may touch nothing else.
 *
 * `resource` says what could hang, such as a device. While one errand for it is overdue, and for a
 * while after, others for it are given up at once. */
bool errands_run(struct errands *errands, uint64_t resource, void (*run)(void *),
                 void (*discard)(void *), void *argument);
