#include <sys/resource.h>

#include "base/file.h"
#include "control/health.h"

static uint64_t cpu_ns_of(int who)
{
    struct rusage usage = {0};

    getrusage(who, &usage);
    return (uint64_t)clock_used_ns(&usage);
}

/* Without the rings, which are mapped twice over and are counted as the kernel's memory. */
static uint64_t resident_bytes(void)
{
    AUTO_FREE char *smaps = file_read_text("/proc/self/smaps", 16 * MIB);
    uint64_t total_bytes = 0;
    bool is_ring = false;

    for (char *rest = smaps, *line; (line = strsep(&rest, "\n"));) {
        if (line[strcspn(line, "-:")] == '-')
            is_ring = strstr(line, "anon_inode:") != NULL;
        else if (!is_ring && text_starts_with(line, "Rss:"))
            total_bytes += strtoull(line + strlen("Rss:"), NULL, 10) * KIB;
    }
    return total_bytes;
}

void vitals_read(const struct control *control, struct vitals *vitals)
{
    struct recorder *recorder = control->sources.recorder;

    *vitals = (struct vitals){.recorder.capture = "none"};
    if (recorder) {
        CLEANUP(packed_buckets_deinit) packed_buckets recent = {0};

        recorder_list_recent(recorder, &recent); /* for the drain that it causes */
        recorder_read_totals(recorder, &vitals->totals);
        vitals->recorder = recorder_health(recorder);
    }
    if (control->shipper)
        vitals->shipper = shipper_health(control->shipper);
    health_check(control);
    vitals->store = store_health(control->sources.store);
    vitals->cpu_ns = cpu_ns_of(RUSAGE_SELF) + cpu_ns_of(RUSAGE_CHILDREN);
    vitals->memory_bytes = resident_bytes() + vitals->recorder.kernel_memory_bytes +
                           vitals->recorder.waits.kernel_memory_bytes;
}

void vitals_deinit(struct vitals *vitals)
{
    totals_deinit(&vitals->totals);
}
