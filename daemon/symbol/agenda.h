/* The files whose addresses wait to be looked up, and when each one's turn comes.
 *
 * A round can cost the helper a good part of a second, so a file's rounds grow further and further
 * apart. But a file that must be read while it is open gets its round when new addresses stop
 * coming, and at once when the last process that used it has gone. The caller locks. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/map.h"
#include "symbol/lookup.h"

enum {
    VIEWER_COUNT = 4,
    AGENDA_MAX_ADDRESSES = 1 << 16 /* more make a round urgent */
};

struct subject {
    char *identity;
    char *path;
    uint32_t viewers[VIEWER_COUNT]; /* processes whose root folder it was seen under */
    int fd, root_fd;                /* held while addresses wait, if they are needed; else -1 */
    struct search *search;          /* has copies of its files, in their place; or NULL */
    int64_t released_ns;            /* since when its files are in somebody's way; or 0 */
    int64_t paid_ns; /* the rounds that this has brought forward are paid for by then */

    address_list addresses;
    struct code_wishes code;
    bool is_kernel;
    bool was_sampled;
    int64_t grown_ns;  /* when an address was last added */
    int64_t rested_ns; /* no round before this, unless it is urgent */
    int64_t interval_ns;
    unsigned rounds;
    struct lookup_outcome outcome; /* of the last round */

    uint64_t demands, demands_met; /* by queries */
    unsigned pins;                 /* it is in use outside the lock */
    bool is_in_round, awaits_download;
};

struct agenda {
    struct map by_hash;
    size_t held; /* subjects that hold descriptors */
    int64_t forgotten_ns;
};

void agenda_deinit(struct agenda *agenda);

/* Finds or adds a subject. NULL if there are too many. */
struct subject *agenda_get(struct agenda *agenda, const char *identity, const char *path,
                           int64_t now_ns);

struct subject *agenda_find(const struct agenda *agenda, const char *identity);

/* Whether it should be given descriptors to hold, with agenda_hold. */
bool agenda_wants_files(const struct agenda *agenda, const struct subject *subject);
void agenda_hold(struct agenda *agenda, struct subject *subject, int fd, int root_fd);

/* No process uses its file any more. */
void agenda_note_unused(struct agenda *agenda, struct subject *subject, int64_t now_ns);

/* Hands its descriptors over to a search. */
void agenda_release(struct agenda *agenda, struct subject *subject, struct search *search);

/* When it next needs attention; INT64_MAX for never. */
int64_t subject_due_ns(const struct subject *subject);

/* The subject whose round it is, or NULL and the time to look again. */
struct subject *agenda_next(struct agenda *agenda, int64_t now_ns, int64_t *again_ns);

/* For shutdown: any subject that waits, and those that need their files first. */
struct subject *agenda_next_waiting(struct agenda *agenda);

void subject_rest(struct subject *subject, struct lookup_outcome outcome, int64_t now_ns);
