/* Buckets in the form in which they are queued, stored and read back. docs/format.md has the
 * bytes.
 *
 * A packed bucket carries only what its dictionary gained since the bucket before it. To read one,
 * first unpack the words of all earlier buckets of the same dictionary. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/text.h"
#include "profile/dictionary.h"
#include "profile/profile.h"

/* These are not packed, so that plain SQL can read them. */
struct process_total {
    uint32_t pid;
    char comm[TEXT_ESCAPED_SIZE(15)];
    uint64_t samples, cpu_ns, kernel_ns;
};

/* What one of those takes in the database, roughly. */
enum {
    STORED_TOTAL_BYTES = 28
};

struct packed_profile {
    struct amount total;
    struct buffer rows;
};

/* Never changes once it is shared. */
struct packed_bucket {
    atomic_int references;
    int64_t id;
    int64_t run;
    int64_t dictionary; /* the id of the dictionary's first bucket */
    bool is_crowd;      /* it has no time of its own, and adds to the roll-up before it */
    struct span span;
    unsigned frequency_hz, wait_frequency_hz; /* its run's; 0 if it did not sample that */
    uint64_t counters[COUNTER_COUNT];
    struct buffer words;
    struct buffer usage;
    struct packed_profile profiles[PROFILE_KIND_COUNT];

    /* For writing only. */
    int64_t booted_ms;
    ARRAY(struct process_total) totals;
    ARRAY(uint64_t) objects; /* the identities among its words, hashed */
};

typedef ARRAY(struct packed_bucket *) packed_buckets;

/* How far a dictionary has been packed. */
struct pack_mark {
    uint32_t strings, codes, frames, stacks, tasks, labels;
};

struct pack_mark pack_mark_of(const struct dictionary *dictionary);

/* Tells words that were meant for another state of the dictionary. */
uint64_t pack_mark_sum(struct pack_mark mark);

uint64_t pack_hash_identity(const char *identity);

struct packed_bucket *packed_bucket_create(void);
struct packed_bucket *packed_bucket_share(struct packed_bucket *packed);
void packed_bucket_release(struct packed_bucket *packed);
void packed_buckets_deinit(packed_buckets *list);

/* In memory, and roughly in the database. */
size_t packed_bucket_size_bytes(const struct packed_bucket *packed);
size_t packed_bucket_stored_bytes(const struct packed_bucket *packed);

/* Whether nobody was sampling that kind, which is not the same as there being nothing to sample. */
bool packed_bucket_lacks(const struct packed_bucket *packed, enum profile_kind kind);

/* About what its words take in a dictionary. */
size_t packed_bucket_unpacked_bytes(const struct packed_bucket *packed);

/* Packs the bucket and the words past `mark`. The caller fills in the three ids. */
struct packed_bucket *pack_bucket(const struct bucket *bucket, const struct dictionary *dictionary,
                                  struct pack_mark mark);

/* These check every id, so that a damaged database is an error and nothing worse. `plain` is room
 * to work in. rows.h reads the profiles. */
MUST_CHECK struct error *unpack_words(const struct packed_bucket *packed,
                                      struct dictionary *dictionary, struct buffer *plain);

/* Adds to a table of struct usage_row that has been empty. */
MUST_CHECK struct error *unpack_usage(const struct packed_bucket *packed,
                                      const struct dictionary *dictionary, struct table *usage);

/* At which a kind was sampled; 0 if it was not. */
static inline unsigned packed_bucket_frequency_hz(const struct packed_bucket *packed,
                                                  enum profile_kind kind)
{
    return kind_is_scanned(kind) ? packed->wait_frequency_hz : packed->frequency_hz;
}
