/* The rows of a reply: as many as `limit` asks for, and as fit in the queries' memory. */
#pragma once

#include "base/json.h"

struct report_list {
    json_t *reply, *rows;
    uint32_t count; /* how many it takes. That falls once the reply is full */
    size_t text_bytes;
};

/* Adds an empty list to an envelope, and `total_rows` beside it. */
struct report_list report_list_begin(json_t *reply, const char *key, const json_t *params,
                                     uint32_t total_rows);

/* Takes the row. Rows must come by falling importance, since the last may be left out. */
void report_list_add(struct report_list *list, json_t *row);

/* Counts a row that the caller puts in place itself. If it is the last that fits, the reply warns.
 */
void report_list_charge(struct report_list *list, json_t *row, uint32_t index);
