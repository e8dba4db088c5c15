#include "protocol/selector.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#define DEFAULT_WINDOW_MS (5 * MS_PER_MINUTE)

static int64_t time_or(const json_t *params, const char *name, int64_t default_ms)
{
    const json_t *seconds = json_object_get(params, name);

    return seconds ? llround(json_number_value(seconds) * MS_PER_S) : default_ms;
}

struct selector selector_from_params(const json_t *params, int64_t now_ms)
{
    const char *mode = json_get_string(params, "mode");
    int64_t until_ms = time_or(params, "until", now_ms);
    int64_t since_ms = time_or(params, "since", MAX(until_ms - DEFAULT_WINDOW_MS, 0));

    return (struct selector){
        .window = {MIN(since_ms, until_ms), until_ms},
        .kind = kind_named(json_get_string(params, "kind")),
        .fleet = json_get_bool(params, "fleet"),
        .pids = json_object_get(params, "pid"),
        .uids = json_object_get(params, "user"),
        .comms = json_object_get(params, "comm"),
        .threads = json_object_get(params, "thread"),
        .cgroups = json_object_get(params, "cgroup"),
        .units = json_object_get(params, "unit"),
        .containers = json_object_get(params, "container"),
        .hosts = json_object_get(params, "host"),
        .children = json_get_bool(params, "children"),
        .through = json_string_value(json_object_get(params, "through")),
        .mode = strcmp(mode, "user") == 0     ? MODE_USER
                : strcmp(mode, "kernel") == 0 ? MODE_KERNEL
                                              : MODE_BOTH,
    };
}

bool selector_is_narrow(const struct selector *selector)
{
    return selector->pids || selector->uids || selector->comms || selector->threads ||
           selector->cgroups || selector->units || selector->containers || selector->hosts ||
           selector->through || selector->mode;
}
