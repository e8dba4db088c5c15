/* The input is what a perf ring holds. */
#include <linux/perf_event.h>

#include "capture/perf/perf_record.h"
#include "fuzz.h"

static bool run(struct cursor input)
{
    bool has_event = false;

    for (size_t left; (left = input.left);) {
        struct event event;
        bool is_event = perf_record_take(&input, &event);

        assert(input.left < left);
        if (!is_event)
            continue;
        has_event = true;
        assert(event.type != EVENT_MAP || event.map.start < event.map.end);
        fuzz_read_string(event.type == EVENT_MAP             ? event.map.path
                         : event.type == EVENT_CGROUP        ? event.cgroup.path
                         : event.type == EVENT_KERNEL_SYMBOL ? event.kernel_symbol.name
                                                             : NULL);
    }
    return has_event;
}

/* A body of sevens makes sense as any kind of record. */
static void sow(void)
{
    static const uint32_t types[] = {PERF_RECORD_MMAP2,   PERF_RECORD_FORK,  PERF_RECORD_EXIT,
                                     PERF_RECORD_COMM,    PERF_RECORD_LOST,  PERF_RECORD_THROTTLE,
                                     PERF_RECORD_KSYMBOL, PERF_RECORD_CGROUP};

    for (size_t i = 0; i < COUNT_OF(types); i++) {
        struct {
            struct perf_event_header header;
            uint32_t body[18];
            int64_t time_ns;
        } record = {{types[i], PERF_RECORD_MISC_COMM_EXEC, sizeof record}, .time_ns = 1234};

        for (size_t word = 0; word < COUNT_OF(record.body); word++)
            record.body[word] = 7;
        fuzz_sow(&record, sizeof record);
    }
}

FUZZ_TARGET(perf_record, run, sow)
