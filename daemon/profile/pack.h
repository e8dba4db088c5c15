/* Buckets in the form in which they are queued, stored and read back. docs/storage.md has the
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

/* Tasks and their totals are not packed, so that plain SQL can read them. */
struct packed_task {
    uint32_t id;
    struct task task;
    char comm[TEXT_ESCAPED_SIZE(15)]; /* as first sampled; empty for a mere ancestor */
};

struct task_total {
    uint32_t key; /* the task */
    struct amount amount;
    uint64_t kernel_weight;
};

struct packed_profile {
    struct amount total;
    struct buffer rows;
    struct table totals; /* for writing only, and of CPU time only */
};

/* Never changes once it is shared. */
struct packed_bucket {
    atomic_int references;
    int64_t id;
    int64_t run;
    int64_t dictionary; /* the id of the dictionary's first bucket */
    struct span span;
    unsigned frequency_hz, wait_frequency_hz; /* its run's; 0 if it did not sample that */
    uint64_t counters[COUNTER_COUNT];
    struct buffer words;
    struct buffer usage;
    ARRAY(struct packed_task) tasks;
    ARRAY(uint64_t) objects; /* for writing only: the identities among its words, hashed */
    struct packed_profile profiles[PROFILE_KIND_COUNT];
};

typedef ARRAY(struct packed_bucket *) packed_buckets;

/* How far a dictionary has been packed. */
struct pack_mark {
    uint32_t strings, codes, frames, stacks, tasks, labels;
};

struct pack_mark pack_mark_of(const struct dictionary *dictionary);

uint64_t pack_hash_identity(const char *identity);

struct packed_bucket *packed_bucket_create(void);
struct packed_bucket *packed_bucket_share(struct packed_bucket *packed);
void packed_bucket_release(struct packed_bucket *packed);
void packed_buckets_deinit(packed_buckets *list);
size_t packed_bucket_size_bytes(const struct packed_bucket *packed);

/* Whether nobody was sampling that kind, which is not the same as there being nothing to sample. */
bool packed_bucket_lacks(const struct packed_bucket *packed, enum profile_kind kind);

/* Packs the bucket and the words past `mark`. The caller fills in the three ids. */
struct packed_bucket *pack_bucket(const struct bucket *bucket, const struct dictionary *dictionary,
                                  struct pack_mark mark);

/* These check every id, so that a damaged database is an error and nothing worse. */
MUST_CHECK struct error *unpack_words(const struct packed_bucket *packed,
                                      struct dictionary *dictionary);
MUST_CHECK struct error *unpack_profile(const struct packed_bucket *packed, enum profile_kind kind,
                                        const struct dictionary *dictionary,
                                        struct profile *profile);

/* Adds to a table of struct usage_row that has been empty. */
MUST_CHECK struct error *unpack_usage(const struct packed_bucket *packed,
                                      const struct dictionary *dictionary, struct table *usage);
