/* The one table of settings, from which come the flags, the file's keys and the help. */
#pragma once

#include <stddef.h>

#include "config/config.h"

enum setting_type {
    SETTING_TEXT, /* the first four are kept as strings */
    SETTING_URLS,
    SETTING_CHOICE,
    SETTING_ADDRESS,
    SETTING_SWITCH,
    SETTING_NUMBER,
    SETTING_FREQUENCY,
    SETTING_DURATION,
    SETTING_SIZE,
    SETTING_PIDS,
    SETTING_PATHS,
};

/* When a change in the file counts, after SIGHUP. */
enum setting_effect {
    EFFECT_AT_ONCE,
    EFFECT_NEW_SHIPPER, /* shipping goes on from where it was */
    EFFECT_NEW_RUN,     /* recording starts afresh */
    EFFECT_AT_START     /* it takes places or capabilities that only a new profd can get */
};

struct setting {
    const char *name;
    enum setting_effect effect;
    enum setting_type type;
    size_t offset, size_bytes; /* in struct config */
    const char *argument;
    const char *fallback; /* the default, unless it depends on who runs profd and where */
    const char *help;
    const char *min, *max;
    struct error *(*check)(const char *text); /* may be NULL */
};

extern const struct setting settings[];
extern const size_t setting_count;

/* Letter case does not matter, and `_` is `-`. The error suggests what may have been meant. */
MUST_CHECK struct error *setting_find(const char *name, const struct setting **setting);

bool setting_is_list(const struct setting *setting);

/* Sets a value, or adds to a list. */
MUST_CHECK struct error *setting_apply(const struct setting *setting, struct config *config,
                                       const char *text);
void setting_clear(const struct setting *setting, struct config *config);
void setting_print(const struct setting *setting, const struct config *config, FILE *out);

bool setting_differs(const struct setting *setting, const struct config *one,
                     const struct config *other);
void setting_swap(const struct setting *setting, struct config *one, struct config *other);
