/* A function's instructions in address order, and the same as a tree of source lines, each with the
 * time spent in it and beneath it. */
#pragma once

#include "report/annotate/function_match.h"

struct listing_cost {
    struct amount self, beneath;
    uint32_t counted_for; /* the last stack added to `beneath`, so that recursion counts once */
};

/* A line of a function, or of one inlined copy of a function. Strings are the listing's. */
struct listed_line {
    struct line_key {
        uint32_t parent; /* the line that the copy was inlined at; 0 for none */
        uint32_t function;
        uint32_t copy; /* each function's are numbered from 1, by address */
        uint32_t file, line;
    } key;
    struct listing_cost cost; /* with all that was inlined at it */
};

struct listed_instruction {
    uint64_t frame_address;
    const struct code_blob *blob; /* NULL if its code is missing, and only samples tell of it */
    struct instruction decoded;
    uint32_t text;
    uint32_t symbol; /* of the part of the function that it is in, or 0 */
    uint64_t part;   /* where that starts */
    uint32_t line;   /* the innermost; 0 if it has none */
    struct listing_cost cost;
    uint32_t callee; /* the dictionary's name of what it was mostly seen to call */
    uint64_t callee_weight;
};

struct listing {
    struct pool strings;
    ARRAY(struct listed_instruction) instructions;
    struct table lines; /* the first is none */
    struct listing_cost cost;
    struct amount total;
    struct amount blurred; /* the part of it that is on no instruction */
};

void listing_init(struct listing *listing, const struct answer *answer,
                  const struct function_match *match, enum syntax syntax);
void listing_deinit(struct listing *listing);

static inline const struct listed_line *listing_line(const struct listing *listing, uint32_t id)
{
    return table_at(&listing->lines, id);
}

static inline const char *listing_string(const struct listing *listing, uint32_t id)
{
    return pool_at(&listing->strings, id);
}

/* Sets `instructions`, `lines` and `sources`. */
void listing_write(const struct listing *listing, const struct answer *answer, const json_t *params,
                   json_t *reply);
