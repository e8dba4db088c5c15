/* Requests that follow from the method table, so that a new method or parameter gets its seed. */
#pragma once

#include "base/json.h"
#include "protocol/methods.h"

/* Calls `visit` for each parameter of each method, with those others that the method needs. Values
 * are strings, except those of flags. The window is the third minute of a replay. */
void examples_each(void (*visit)(const struct method *method, json_t *params));
