/* What every fuzz target uses. Each NAME_fuzz.c holds one, and all are linked into one program. */
#pragma once

#include <assert.h>
#include <stdbool.h>

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/error.h"

struct fuzz_target {
    const char *name;

    /* Returns whether the parser made sense of the input. Every seed must give true, so that a
     * change of format cannot leave a target stuck at its first check. */
    bool (*run)(struct cursor input);
    void (*sow)(void);
    void (*prepare)(void); /* may be NULL; it may write to the current folder */
};

void fuzz_enlist(const struct fuzz_target *target);

#define FUZZ_TARGET(name, ...)                                         \
    __attribute__((constructor)) static void enlist(void)              \
    {                                                                  \
        static const struct fuzz_target target = {#name, __VA_ARGS__}; \
        fuzz_enlist(&target);                                          \
    }

/* For `sow`. A sample is a file that the makefile builds. */
void fuzz_sow(const void *bytes, size_t size_bytes);
__attribute__((format(printf, 1, 2))) void fuzz_sow_text(const char *format, ...);
void fuzz_sow_sample(const char *sample);
void fuzz_sow_section(const char *sample, const char *section);

#define FUZZ_SOW_BYTES(literal) fuzz_sow(literal, sizeof(literal) - 1)

/* A copy up to the first NUL, with no room to spare. */
char *fuzz_string(struct cursor input);

/* Replaces what a file in memory holds. An `*fd` of -1 gets a new one. */
void fuzz_fill_file(int *fd, struct cursor contents);

/* Reads a string to its end, so that ASan sees one that has none. NULL is allowed. */
void fuzz_read_string(const char *text);
