#include "protocol/methods.h"

#include <string.h>

#include "base/memory.h"

static const struct param selectors[] = {
    {"limit", PARAM_COUNT, "N", "at most N rows"},
    {"since", PARAM_TIME, "TIME", "start of the window (default: 5m before its end)"},
    {"until", PARAM_TIME, "TIME", "end of the window (default: now)"},
    {"pid", PARAM_PID, "PID", "only this process", true},
    {"children", PARAM_FLAG, NULL, "and its descendants"},
    {"comm", PARAM_TEXT, "NAME", "only processes of this name", true},
    {"thread", PARAM_TEXT, "NAME", "only threads of this name", true},
    {"user", PARAM_USER, "USER", "only this user's processes (name or uid)", true},
    {"cgroup", PARAM_TEXT, "PATH", "only this cgroup and those below it", true},
    {"unit", PARAM_TEXT, "UNIT", "only this systemd unit or slice", true},
    {"container", PARAM_TEXT, "ID", "only the container whose id starts so", true},
    {"through", PARAM_TEXT, "FUNCTION", "only stacks that pass through this function"},
    {"mode", PARAM_CHOICE, "user|kernel", "only time spent in this mode"},
    {"kind", PARAM_CHOICE, "cpu|wall", "time on a CPU, or all of every thread's time"},
    {"fleet", PARAM_FLAG, NULL, "ask about every host of the fleet"},
    {"host", PARAM_TEXT, "NAME", "only this host", true},
};

static const struct param top_params[] = {
    {"by", PARAM_CHOICE, "function|line|object|comm|thread|cgroup",
     "what a row is (default: function)"},
    {"sort", PARAM_CHOICE, "self|total", "by time in it, or in it and beneath (default: self)"},
    {0},
};

static const struct param waits_params[] = {
    {"by", PARAM_CHOICE, "cause|comm|pid|thread|tid|state|iowait|syscall|wchan|target",
     "what a row is, as a list with commas (default: cause)", true},
    {"idle", PARAM_FLAG, NULL, "list idle threads too, instead of folding them into one row"},
    {0},
};

const struct method methods[METHOD_COUNT] = {
    {METHOD_STATUS, "status", "Is profd working, and at what cost?", "profctl status"},
    {METHOD_PS, "ps", "Who used the CPU, exited or not?",
     "profctl ps --since 'yesterday 14:00' --until 'yesterday 14:10'", true},
    {METHOD_TOP, "top", "Which functions used the CPU?",
     "profctl top --since 5m --comm redis-server", true, top_params},
    {METHOD_STACKS, "stacks", "Which whole stacks used the CPU?",
     "profctl stacks --pid 3162 --children --through malloc", true},
    {METHOD_WAITS, "waits", "What were threads waiting for?",
     "profctl waits --unit postgresql --by cause,syscall,target", true, waits_params},
    {METHOD_SYMBOLS, "symbols",
     "Where did names, lines and unwind rules come from, and what would mend them?",
     "profctl symbols --since 1h --unit nginx", true},
};

const struct method *method_named(const char *name)
{
    for (size_t i = 0; i < METHOD_COUNT; i++) {
        if (strcmp(methods[i].name, name) == 0)
            return &methods[i];
    }
    return NULL;
}

const struct param *method_param_at(const struct method *method, size_t index)
{
    for (const struct param *own = method->params; own && own->name; own++) {
        if (index-- == 0)
            return own;
    }
    return method->is_query && index < COUNT_OF(selectors) ? &selectors[index] : NULL;
}

const struct param *method_param_named(const struct method *method, const char *name)
{
    const struct param *param;

    for (size_t i = 0; (param = method_param_at(method, i)) && strcmp(param->name, name) != 0; i++)
        continue;
    return param;
}
