/* The web page's files, which are built into the daemon. */
#pragma once

struct asset {
    const char *name, *text;
};

/* NULL if there is none of that name. */
const struct asset *assets_find(const char *name);
