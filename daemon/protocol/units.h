/* Counts, durations and sizes as people write them: "90 min", "1h30m", "1.5G", "512 MiB". */
#pragma once

#include <stdint.h>

#include "base/error.h"

MUST_CHECK struct error *units_parse_duration(const char *text, int64_t *duration_ms);

/* K, M, G and T are powers of 1024, however they are spelled. */
MUST_CHECK struct error *units_parse_size(const char *text, int64_t *size_bytes);

struct units_text {
    char text[32];
};

/* These round, for people to read. */
struct units_text units_format_count(double count); /* with commas between the thousands */
struct units_text units_format_duration(int64_t duration_ms);
struct units_text units_format_size(int64_t size_bytes);
