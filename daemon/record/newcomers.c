#include "record/newcomers.h"

#include "base/clock.h"
#include "capture/capture.h"

/* A shared library is mapped a moment later, and the news of that is held back for a while. */
#define RETRY_NS (CAPTURE_STRAGGLER_NS + 5 * NS_PER_MS)
#define PATIENCE_NS (3 * RETRY_NS)

enum {
    MAX_NEWCOMERS = 256
};

void newcomers_add(newcomers *list, struct sighting sighting)
{
    if (list->count < MAX_NEWCOMERS)
        array_push(list, sighting);
}

int64_t newcomers_meet(newcomers *list, struct unwinder *unwinder, struct processes *processes,
                       int64_t now_ns)
{
    for (size_t i = list->count; i-- > 0;) {
        struct sighting now = list->at[i];

        now.time_ns = now_ns;
        if (now_ns - list->at[i].time_ns > PATIENCE_NS ||
            unwinder_meet(unwinder, processes_find(processes, &now), &now))
            array_remove(list, i);
    }
    return list->count ? now_ns + RETRY_NS : INT64_MAX;
}
