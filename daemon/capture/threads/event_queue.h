/* Carries events, with all that they point to, from one thread to another, within a budget. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "capture/event.h"

struct event_queue;

/* `wake_fd` is an eventfd, which is written to when the reader should come early. */
struct event_queue *event_queue_create(int wake_fd);
void event_queue_destroy(struct event_queue *queue);

/* Waits while the queue is full. Once it is closed, drops the event. */
void event_queue_put(struct event_queue *queue, const struct event *event);
void event_queue_close(struct event_queue *queue);

/* The time of the first event, or INT64_MAX. It takes no lock. */
int64_t event_queue_next_ns(struct event_queue *queue);

void event_queue_deliver(struct event_queue *queue, int64_t until_ns, struct event_sink sink);
