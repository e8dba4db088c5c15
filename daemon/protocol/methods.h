/* The methods and their parameters. These tables drive the daemon's checks, and profctl's options
 * and help. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum param_type {
    PARAM_FLAG,
    PARAM_TIME,
    PARAM_COUNT,
    PARAM_PID,
    PARAM_USER,
    PARAM_TEXT,
    PARAM_CHOICE
};

struct param {
    const char *name;
    enum param_type type;
    const char *argument; /* for a choice, the choices: "a|b" */
    const char *help;
    bool repeatable; /* any one of the values may then match */
};

enum method_id {
    METHOD_STATUS,
    METHOD_PS,
    METHOD_TOP,
    METHOD_STACKS,
    METHOD_WAITS,
    METHOD_SYMBOLS,
    METHOD_COUNT
};

struct method {
    enum method_id id;
    const char *name;
    const char *summary;
    const char *example;
    bool is_query;              /* it takes the selectors, and answers in the envelope */
    const struct param *params; /* its own, ending with an empty one; may be NULL */
};

extern const struct method methods[METHOD_COUNT];

const struct method *method_named(const char *name);

/* Counts through a method's own parameters and then the selectors. NULL after the last. */
const struct param *method_param_at(const struct method *method, size_t index);
const struct param *method_param_named(const struct method *method, const char *name);
