/* Judges a supposed caller by its call instruction. Stacks are full of the return addresses of
 * calls that are long over, and where the rules cannot be relied on, this keeps them out. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "unwind/walk.h"

/* `frames` start at one that has no rules, and go on from its inferred caller to a root. */
bool calls_bear_out_inference(const struct unwound_frame *frames, size_t count);

/* Whether the call at `caller` can go to the function around `callee`. */
bool calls_can_lead_to(const struct location *caller, const struct location *callee);
