/* Asks a running HotSpot JVM about its flags, by the tables that it keeps for debuggers. */
#pragma once

#include <stdint.h>

#include "object/host.h"

enum hotspot_flag {
    HOTSPOT_FLAG_UNKNOWN,
    HOTSPOT_FLAG_OFF,
    HOTSPOT_FLAG_ON
};

/* It reads the process's memory, so it belongs inside a timed call. `bias` is what the process adds
 * to the addresses of its libjvm. */
enum hotspot_flag hotspot_read_flag(uint32_t pid, const struct host *host, uint64_t bias,
                                    const char *name);
