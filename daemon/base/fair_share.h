/* A limit on memory that several users share. When it is reached, the user who has the most gives
 * way to the others. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"

struct claim {
    uint32_t owner;
    size_t size_bytes;
    void *holder;
};

struct fair_share {
    size_t limit_bytes;
    ARRAY(struct claim) claims;
    size_t used_bytes;
    uint64_t changes; /* a claim that was refused need not be tried again until this rises */
};

/* Makes room by calling `evict` for other holders. Returns false, and evicts
 * nobody, if the claim does not deserve the room. */
bool fair_share_make_room(struct fair_share *budget, struct claim claim,
                          void (*evict)(void *holder));

void fair_share_add(struct fair_share *budget, struct claim claim);
void fair_share_release(struct fair_share *budget, const void *holder);
