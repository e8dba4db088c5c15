/* Downloads from debuginfod, one file at a time, in the background of the thread that uses it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "symbol/spawner.h"

struct fetcher;

/* `servers` is a list of URLs with spaces between them. */
MUST_CHECK struct error *fetcher_create(struct spawner *spawner, const char *servers,
                                        const char *cache_dir, struct fetcher **fetcher);
void fetcher_destroy(struct fetcher *fetcher);

/* Holds BUILD_ID/debuginfo for each file. The descriptor stays the fetcher's. */
int fetcher_cache_fd(const struct fetcher *fetcher);

/* Asks for a file, unless that was done a short while ago. */
void fetcher_want(struct fetcher *fetcher, const char *build_id);

bool fetcher_is_fetching(const struct fetcher *fetcher, const char *build_id);

/* Why the last try for it failed, or NULL. */
const char *fetcher_problem(const struct fetcher *fetcher, const char *build_id);

/* Notices the end of a download and starts the next. Returns whether one is under way. */
bool fetcher_tend(struct fetcher *fetcher);
