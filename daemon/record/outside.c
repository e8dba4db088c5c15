#include "record/outside.h"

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

/* Gives "" if there is no such file. */
static char *read_text(const struct outside *outside, const char *path, struct buffer *text)
{
    text->count = 0;
    file_read_at(outside->proc_fd, path, 4 * MIB, text);
    return buffer_string(text);
}

static void count_rise(struct outside *outside, struct ledger *ledger, enum counter counter,
                       uint64_t total)
{
    if (outside->read_ns && total > outside->readings[counter])
        ledger_count(ledger, counter, total - outside->readings[counter]);
    outside->readings[counter] = total;
}

static void count_machine(struct outside *outside, struct ledger *ledger)
{
    enum {
        USER,
        NICE,
        SYSTEM,
        IDLE,
        IOWAIT,
        IRQ,
        SOFTIRQ,
        STEAL,
        FIELDS
    };
    AUTO_BUFFER struct buffer buffer = {0};
    char *text = read_text(outside, "stat", &buffer);
    uint64_t ns[FIELDS];

    if (!text_starts_with(text, "cpu"))
        return;
    text += strlen("cpu");
    for (int field = 0; field < FIELDS; field++)
        ns[field] = strtoull(text, &text, 10) * (uint64_t)(NS_PER_S / sysconf(_SC_CLK_TCK));
    count_rise(outside, ledger, COUNTER_USER_NS, ns[USER] + ns[NICE]);
    count_rise(outside, ledger, COUNTER_SYSTEM_NS, ns[SYSTEM]);
    count_rise(outside, ledger, COUNTER_INTERRUPT_NS, ns[IRQ] + ns[SOFTIRQ]);
    count_rise(outside, ledger, COUNTER_STEAL_NS, ns[STEAL]);
    count_rise(outside, ledger, COUNTER_SWITCHES, text_number_after(text, "\nctxt "));

    text = read_text(outside, "vmstat", &buffer);
    count_rise(outside, ledger, COUNTER_FAULTS, text_number_after(text, "\npgfault "));
    count_rise(outside, ledger, COUNTER_MAJOR_FAULTS, text_number_after(text, "\npgmajfault "));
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
    AUTO_BUFFER struct buffer buffer = {0};

    for (size_t i = 0; i < COUNT_OF(files); i++) {
        const char *text = read_text(outside, files[i].path, &buffer);

        if (!*text)
            return;
        count_rise(outside, ledger, files[i].counter, 1000 * text_number_after(text, "total="));
    }
    count_rise(outside, ledger, COUNTER_PRESSURE_KNOWN_NS, (uint64_t)now_ns);
}

void outside_count(struct outside *outside, struct ledger *ledger, int64_t now_ns, bool is_awaited)
{
    if (!is_awaited && outside->read_ns && now_ns < ledger_closes_ns(ledger) &&
        now_ns < outside->read_ns + READ_INTERVAL_NS)
        return;
    count_machine(outside, ledger);
    count_pressure(outside, ledger, now_ns);
    ledger_count(ledger, COUNTER_THROTTLED_NS, throttling_take_ns(outside->throttling));
    outside->read_ns = now_ns;
}
