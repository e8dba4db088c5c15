/* The formats that a window can be exported in. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/json.h"

#define FORMAT_NAMES "folded|pprof|speedscope|svg|html|db"

enum format_id {
    FORMAT_FOLDED,
    FORMAT_PPROF,
    FORMAT_SPEEDSCOPE,
    FORMAT_SVG,
    FORMAT_HTML,
    FORMAT_DB,
    FORMAT_COUNT
};

struct format {
    enum format_id id;
    const char *name;
    const char *endings; /* of files, with spaces between them */
    bool is_binary;
    bool compares;
};

/* By `format`, or else by the ending of `output`. With neither, it is folded. */
MUST_CHECK struct error *formats_choose(const json_t *params, const struct format **format);
