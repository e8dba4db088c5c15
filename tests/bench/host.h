/* The code and the processes of an imaginary busy host. */
#pragma once

#include <stdint.h>

#include "base/array.h"
#include "profile/dictionary.h"
#include "store/store.h"

struct host;

enum {
    PROGRAM_COUNT = 12
};

/* All have the same code, and each number draws other stacks from it. */
struct host *host_create(unsigned number);
void host_destroy(struct host *host);

/* The same numbers at every run. */
uint32_t host_random(struct host *host, uint32_t limit);

/* A rank below the limit, where each doubling of the rank is about as likely as the last. */
uint32_t host_random_rank(struct host *host, uint32_t limit);

const char *host_program_name(unsigned program);

/* Adds the stack that a program happens to be at. */
uint32_t host_draw_stack(struct host *host, unsigned program, struct dictionary *dictionary);

/* For when the dictionary has been begun again. */
void host_forget_dictionary(struct host *host);

/* Stores the lines and inlined calls of every address that was drawn, as the symbolizer would. */
void host_store_debug_info(struct host *host, struct store *store);

struct host_counts {
    uint64_t stacks, frames; /* the second is the sum of their depths */
    uint32_t functions, addresses;
};

struct host_counts host_counts(const struct host *host);
