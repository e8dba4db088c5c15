/* Starts and stops bursts. Both methods answer at once. */
#include <math.h>

#include "control/control.h"

#define USUAL_DURATION_NS (30 * NS_PER_S)

enum {
    USUAL_FREQUENCY_HZ = 999
};

struct order {
    struct burst_request request;
    uint32_t stop; /* the burst to end, instead of starting one */
    struct burst_info info;
};

static struct error *carry_out(struct bursts *bursts, void *self)
{
    struct order *order = self;

    return order->stop ? bursts_end(bursts, order->stop, order->request.rights, &order->info)
                       : bursts_begin(bursts, &order->request, &order->info);
}

json_t *control_write_burst(const struct burst_info *info)
{
    return json_pack("{s:I, s:s, s:I, s:f, s:f, s:I}", "id", (json_int_t)info->id, "kind",
                     kind_infos[info->kind].name, "frequency", (json_int_t)info->frequency_hz,
                     "since", (double)info->span.since_ms / MS_PER_S, "until",
                     (double)info->span.until_ms / MS_PER_S, "uid", (json_int_t)info->uid);
}

static struct error *place_order(const struct control *control, const json_t *params,
                                 struct rights rights, uint32_t command_pid, json_t **reply)
{
    int64_t usual_duration_ns = command_pid ? 0 : USUAL_DURATION_NS;
    struct order order = {
        {
            .kind = kind_named(json_get_string(params, "event")),
            .frequency_hz = (unsigned)json_get_number(params, "frequency") ?: USUAL_FREQUENCY_HZ,
            .duration_ns = llround(json_get_number(params, "for") * NS_PER_S) ?: usual_duration_ns,
            .params = params,
            .rights = rights,
            .command_pid = command_pid,
        },
        (uint32_t)json_get_number(params, "stop"),
    };

    if (!control->sources.recorder)
        return error_create(ERROR_UNAVAILABLE, "this profd samples nothing: it runs with "
                                               "--serve-only");
    TRY(recorder_use_bursts(control->sources.recorder, carry_out, &order));
    *reply = json_pack("{s:o}", "burst", control_write_burst(&order.info));
    return NULL;
}

struct error *control_burst(const struct control *control, const json_t *params,
                            struct rights rights, json_t **reply)
{
    return place_order(control, params, rights, 0, reply);
}

/* The caller is about to become the command. In a container, it does not know its own pid here. */
struct error *control_record(const struct control *control, const json_t *params,
                             struct rights rights, json_t **reply)
{
    AUTO_JSON json_t *for_caller = json_deep_copy(params);

    if (!rights.pid)
        return error_create(ERROR_UNAVAILABLE,
                            "profd cannot see your processes from its pid namespace");
    json_object_update_new(
        for_caller, json_pack("{s:[I], s:b}", "pid", (json_int_t)rights.pid, "children", true));
    TRY(place_order(control, for_caller, rights, rights.pid, reply));
    json_set_count(*reply, "pid", rights.pid);
    return NULL;
}
