/* Conveniences around jansson. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"

#define AUTO_JSON __attribute__((cleanup(json_decrefp)))

/* A JSON string from any bytes. */
json_t *json_text(const char *raw);

void json_set_count(json_t *object, const char *key, uint64_t count);
void json_set_seconds(json_t *object, const char *key, uint64_t ns);

/* Members of an object. One that is missing, or of another type, reads as "", 0 or false. */
const char *json_get_string(const json_t *object, const char *key);
double json_get_number(const json_t *object, const char *key);
bool json_get_bool(const json_t *object, const char *key);

/* Both append pure ASCII, which is safe to show in a terminal. */
void json_write(const json_t *value, struct buffer *out);
void json_write_line(const json_t *value, struct buffer *out);

/* A line of a query's. Like json_write, it stops when the query's memory is spent. */
MUST_CHECK struct error *json_write_within_budget(const json_t *value, struct buffer *out);

/* Has jansson allocate through memory.h. */
void json_count_memory(void);
