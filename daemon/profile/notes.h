/* What is known about one ELF file beyond the names that its frames were recorded with: names from
 * debug files, lines, inlined calls, and where all that came from. Only sampled addresses are kept.
 *
 * Notes are what the helper process sends back, and what the database keeps for each file. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/pool.h"

/* The numbers are stored, so new facts go at the end. A fact that is not known is "". */
enum fact {
    FACT_NAMES,  /* symtab, dynsym, mini_debug_info, debug_file, debuginfod, gopclntab or none */
    FACT_LINES,  /* binary, debug_file or debuginfod */
    FACT_UNWIND, /* eh_frame, debug_frame, both with a comma between, or none */
    FACT_DEBUG_FILE,
    FACT_PROBLEM,
    FACT_LINK,           /* the binary's debug link, as "CRC name", for when the binary is gone */
    FACT_SELF_CONTAINED, /* "yes" if the binary has more to tell than its symbol tables */
    FACT_SOURCES, /* a fingerprint of the files that were last read; after a "!" if that failed */
    FACT_RUNTIME_PROBLEM,
    FACT_COUNT,
};

/* Names and files are ids in `strings`; 0 is unknown. */

struct noted_function {
    uint64_t start;
    uint32_t size_bytes;
    uint32_t name;
};

struct noted_position {
    uint32_t function, file, line;
    uint32_t copy; /* tells inlined copies apart; in a piece's notes only */
};

struct noted_checksum {
    uint32_t file, md5;
};

/* An address that has been looked up, with or without success. */
struct noted_address {
    uint64_t address;
    uint32_t first_position; /* the innermost; all but the last are inlined */
    uint32_t position_count;
};

struct notes {
    struct pool strings;
    uint32_t facts[FACT_COUNT];
    ARRAY(struct noted_function) functions;
    ARRAY(struct noted_address) addresses;
    ARRAY(struct noted_position) positions;
    ARRAY(struct noted_checksum) checksums; /* in a piece's notes only */
};

typedef ARRAY(uint64_t) address_list;

/* Sorts, and drops repeats. */
void address_list_tidy(address_list *list);

#define AUTO_NOTES CLEANUP(notes_deinit)

void notes_init(struct notes *notes);
void notes_deinit(struct notes *notes);

/* NULL is the unknown. */
uint32_t notes_add_string(struct notes *notes, const char *text);
void notes_set(struct notes *notes, enum fact fact, const char *value);

static inline const char *notes_string(const struct notes *notes, uint32_t id)
{
    return pool_at(&notes->strings, id);
}

static inline const char *notes_fact(const struct notes *notes, enum fact fact)
{
    return notes_string(notes, notes->facts[fact]);
}

/* Must follow additions, before anything is found or packed. Of two entries for one address, the
 * one that says more stays. */
void notes_sort(struct notes *notes);

/* Adds the functions and addresses of other notes, but not their facts. */
void notes_absorb(struct notes *notes, const struct notes *more);

/* Gives empty notes the facts of others, and what those say about some addresses. */
void notes_excerpt(struct notes *notes, const struct notes *all, const address_list *addresses);

const struct noted_address *notes_find_address(const struct notes *notes, uint64_t address);
const struct noted_function *notes_find_function(const struct notes *notes, uint64_t address);

/* The id of a source file's checksum, or 0. */
uint32_t notes_find_checksum(const struct notes *notes, uint32_t file);

/* Uncompressed, as a part of something else. The second takes notes that are empty. */
void notes_put(const struct notes *notes, struct buffer *out);
void notes_take(struct notes *notes, struct cursor *in);

void notes_pack(const struct notes *notes, struct buffer *packed);

/* Replaces the notes. No bytes make empty notes, and so do damaged ones, which return false. */
bool notes_unpack(struct notes *notes, const struct buffer *packed);
