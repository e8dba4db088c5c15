/* Who a sample is of, where the kernel gives only its ids. Names and descent come from the
 * side-band events, and so are exact. The user and the cgroup are read from /proc after the sample,
 * and are its parent's for a process that has gone by then. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "capture/capture.h"
#include "capture/perf/sideband.h"

struct identities;

struct identities *identities_create(const struct capture_options *options,
                                     struct sideband *sideband);
void identities_destroy(struct identities *self);

void identities_admit(struct identities *self, uint32_t pid);

/* To be told of each side-band event, in order with the samples. */
void identities_note(struct identities *self, const struct event *event);

/* Completes a sample. Returns false if it is out of scope. */
bool identities_describe(struct identities *self, struct event *event);

/* Whether a process that is running now is in scope. */
bool identities_want(struct identities *self, uint32_t pid, int64_t now_ns);

/* Forgets those that have gone, once enough may have. */
void identities_sweep(struct identities *self, int64_t now_ns);
