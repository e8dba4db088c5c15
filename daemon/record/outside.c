#include "record/outside.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

#define READ_INTERVAL_NS (2 * NS_PER_S)

void outside_init(struct outside *outside, int proc_fd, const struct cgroups *cgroups)
{
    *outside = (struct outside){proc_fd, throttling_create(proc_fd, cgroups)};
}

void outside_deinit(struct outside *outside)
{
    throttling_destroy(outside->throttling);
}

/* Both kinds of file have what we want on their first line. */
static bool read_first_line(const struct outside *outside, const char *path, char *line,
                            size_t size_bytes)
{
    AUTO_CLOSE int fd = openat(outside->proc_fd, path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read(fd, line, size_bytes - 1);

    line[length > 0 ? length : 0] = '\0';
    return length > 0;
}

static void count_rise(struct outside *outside, struct ledger *ledger, enum counter counter,
                       uint64_t total)
{
    if (outside->read_ns && total > outside->readings[counter])
        ledger_count(ledger, counter, total - outside->readings[counter]);
    outside->readings[counter] = total;
}

static void count_steal(struct outside *outside, struct ledger *ledger)
{
    enum {
        STEAL_FIELD = 8
    };
    char line[256], *rest = line + strlen("cpu");
    uint64_t ticks = 0;

    if (!read_first_line(outside, "stat", line, sizeof line) || !text_starts_with(line, "cpu"))
        return;
    for (int field = 1; field <= STEAL_FIELD; field++)
        ticks = strtoull(rest, &rest, 10);
    count_rise(outside, ledger, COUNTER_STEAL_NS,
               ticks * (uint64_t)(NS_PER_S / sysconf(_SC_CLK_TCK)));
}

static void count_pressure(struct outside *outside, struct ledger *ledger, int64_t now_ns)
{
    static const struct {
        const char *path;
        enum counter counter;
    } files[] = {
        {"pressure/cpu", COUNTER_CPU_PRESSURE_NS},
        {"pressure/io", COUNTER_IO_PRESSURE_NS},
        {"pressure/memory", COUNTER_MEMORY_PRESSURE_NS},
    };
    char line[256];

    for (size_t i = 0; i < COUNT_OF(files); i++) {
        if (!read_first_line(outside, files[i].path, line, sizeof line))
            return;
        count_rise(outside, ledger, files[i].counter, 1000 * text_number_after(line, "total="));
    }
    count_rise(outside, ledger, COUNTER_PRESSURE_KNOWN_NS, (uint64_t)now_ns);
}

void outside_count(struct outside *outside, struct ledger *ledger, int64_t now_ns)
{
    if (outside->read_ns && now_ns < ledger_closes_ns(ledger) &&
        now_ns < outside->read_ns + READ_INTERVAL_NS)
        return;
    count_steal(outside, ledger);
    count_pressure(outside, ledger, now_ns);
    ledger_count(ledger, COUNTER_THROTTLED_NS, throttling_take_ns(outside->throttling));
    outside->read_ns = now_ns;
}
