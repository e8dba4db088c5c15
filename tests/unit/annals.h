/* Days of made-up history, written through the real ledger and store, and checks of what comes back
 * against plain sums. Each bucket is a "page", whose samples follow from its number. */
#pragma once

#include "query/query.h"
#include "record/ledger.h"
#include "unit.h"

#define ANNALS_DATABASE "profd.db"
#define ANNALS_EPOCH_MS INT64_C(1600041600000) /* a midnight long past */
#define PAGE_MS (2 * MS_PER_MINUTE)

enum {
    MAX_PAGES = 4096,
    ANNALS_WITNESS_PID = 1, /* its one sample on each page is in a function of that page's own */
    SERVICE_COUNT = 5,
    FIRST_SERVICE_PID = 10
};

struct page {
    struct span span;
    bool is_committed; /* as far as is known */
    bool is_pinned;
};

/* It is shared with forked children. */
struct annals {
    struct store_limits limits;
    int64_t now_ms;
    uint32_t storm_every; /* so many pages have one with more stacks than a roll-up keeps; or 0 */

    uint32_t count;
    struct page pages[MAX_PAGES];

    /* While it runs. */
    struct job_health *jobs; /* may be set before the start */
    struct store *store;
    struct ledger ledger;
    int64_t now_ns;
};

#define AUTO_ANNALS CLEANUP(annals_destroy_at)

struct annals *annals_create(struct store_limits limits);
void annals_destroy_at(struct annals **annals);

void annals_start(struct annals *annals);
void annals_stop(struct annals *annals);

/* Waits for the housekeeping after each. */
void annals_write(struct annals *annals, uint32_t pages);
void annals_step_clock(struct annals *annals, int64_t step_ms);
MUST_CHECK struct error *annals_pin(struct annals *annals, const char *name, struct span span);

/* From the start of one page to the end of another. */
struct span annals_span(const struct annals *annals, uint32_t first, uint32_t last);

/* Deinit the answer. It keeps pointing to the selector. */
void annals_ask(const struct annals *annals, const struct selector *selector, struct needs needs,
                struct answer *answer);

/* Which pages a window's answer has. The caller frees the array. */
bool *annals_find_pages(const struct annals *annals, struct span window);
bool *annals_pages_of(const struct answer *answer);

/* Asserts that the window has each committed page that overlaps it and is pinned or not before
 * `first_kept`, and that every sum is that of the pages that it has. */
void annals_check(const struct annals *annals, struct span window, uint32_t first_kept,
                  uint64_t *seed);

/* The same for all time, and for the SQL view and the tables' soundness too. */
void annals_check_all(const struct annals *annals, uint32_t first_kept);

/* The first page that is younger than that. */
uint32_t annals_first_within(const struct annals *annals, int64_t age_ms);

/* The first column of the last row. */
int64_t annals_select(const char *query);
