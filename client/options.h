/* profctl's command line. The options come from the protocol's tables. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"
#include "base/json.h"
#include "protocol/methods.h"

struct options {
    const struct method *method; /* NULL if only help or the version is wanted */
    json_t *params;              /* as typed */
    char **command;              /* the one that `record` runs */
    const char *socket;
    bool json, watch, help, version;
};

/* Deinit the options even if this fails. */
MUST_CHECK struct error *options_parse(struct options *options, char **argv);
void options_deinit(struct options *options);

/* Without a method, lists the commands. */
void options_print_help(const struct method *method, FILE *out);
