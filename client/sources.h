/* Reads the source files that an annotation names. The client does this, with the user's own
 * rights: the paths come from debug info, which anybody may have written. */
#pragma once

#include "base/json.h"

/* Gives each of the reply's `sources` its `status`, and if it was found, its `path` and the `text`
 * of the lines that are listed and of their neighbours. Warns of those that are missing or changed.
 */
void sources_add_to(json_t *reply, const json_t *params);

/* NULL if that line was not read. */
const char *sources_line(const json_t *reply, const char *file, json_int_t line);

/* False if the parameters ask for instructions alone: all of them, or the heaviest few. */
bool sources_are_wanted(const json_t *params);
