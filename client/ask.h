/* Requests, from the command line's parameters to the screen. */
#pragma once

#include "base/error.h"
#include "base/json.h"
#include "options.h"

/* `params` are normalized. */
MUST_CHECK struct error *ask(const struct options *options, enum method_id method,
                             const json_t *params, json_t **reply);

/* Asks, and prints the reply as the options say. `typed` are not yet normalized. `extra` may be
 * NULL: its keys are added to a reply in JSON. */
MUST_CHECK struct error *ask_and_show(const struct options *options, enum method_id method,
                                      const json_t *typed, const json_t *extra);

MUST_CHECK struct error *ask_show(const struct options *options, const struct method *method,
                                  const json_t *reply, const json_t *params);

/* Whether each answer replaces the one before on the screen. */
bool ask_redraws(const struct options *options);
