/* Counts, durations and sizes as people write them: "90 min", "1h30m", "1.5G", "512 MiB". */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* A month is 30 days, and a year 365. */
MUST_CHECK struct error *units_parse_duration(const char *text, int64_t *duration_ms);

/* Refuses "6M", as parsing does: some programs read it as minutes, and others as months. */
MUST_CHECK struct error *units_check_ambiguity(const char *text);

/* Refuses "6m" too. As a time to keep data for, it is more likely meant as months. */
MUST_CHECK struct error *units_check_retention(const char *text);

/* K, M, G and T are powers of 1024, however they are spelled. */
MUST_CHECK struct error *units_parse_size(const char *text, int64_t *size_bytes);

struct units_text {
    char text[32];
};

/* These round, for people to read. */
struct units_text units_format_count(double count); /* with commas between the thousands */
struct units_text units_format_duration(int64_t duration_ms);
struct units_text units_format_size(int64_t size_bytes);
