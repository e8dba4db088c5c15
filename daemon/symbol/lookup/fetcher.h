/* Downloads from debuginfod, one file at a time, in the background of the thread that uses it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/job_health.h"
#include "symbol/helper/child.h"

struct fetcher;

struct fetcher_options {
    struct spawner *spawner;
    const char *servers; /* it must outlast the fetcher */
    const char *cache_dir;
    uint64_t cache_bytes; /* with the download that is under way */
    struct job_health *jobs;
};

struct fetcher *fetcher_create(const struct fetcher_options *options);
void fetcher_destroy(struct fetcher *fetcher);

/* Holds BUILD_ID/debuginfo for each file. The descriptor stays the fetcher's. */
int fetcher_cache_fd(const struct fetcher *fetcher);

/* Asks for a file, unless that was done a short while ago. */
void fetcher_want(struct fetcher *fetcher, const char *build_id);

bool fetcher_is_fetching(const struct fetcher *fetcher, const char *build_id);

/* Why the last try for it failed, or NULL. */
const char *fetcher_problem(const struct fetcher *fetcher, const char *build_id);

/* Starts and ends downloads. Returns when to call it again. */
int64_t fetcher_update(struct fetcher *fetcher);
