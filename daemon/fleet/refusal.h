/* Reads why ClickHouse, or a proxy in front of it, has refused a request. The status says little:
 * bad rows and a shard that is away both give 500. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct refusal {
    struct error *error; /* ERROR_CORRUPT if the same rows would never be taken */
    bool lacks_tables;
};

/* The message never has the password of `credentials`, which may be NULL. */
struct refusal refusal_read(long status, const char *text, const char *credentials);
