/* Checks a request's parameters and puts them into one form: times as seconds since the epoch,
 * users as uids, and whatever is repeatable as an array. profctl does this first, in the user's own
 * time zone, and the daemon does it again, because anything can write to a socket. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/json.h"
#include "protocol/methods.h"

enum {
    PARAMS_MAX_VALUES = 1024
};

/* `given` may be NULL. Messages put `prefix` before the name of a parameter. */
MUST_CHECK struct error *params_normalize(const struct method *method, const json_t *given,
                                          int64_t now_ms, const char *prefix, json_t **normal);

/* Whether the answer has anything for `limit` to cut. A timeline's rows are its groups. */
bool params_have_rows(const struct method *method, const json_t *params);
