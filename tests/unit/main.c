/* Runs every group of unit tests, or the one that is named. */
#include "unit.h"

/* The slowest comes first, so that the others run beside it. */
/* clang-format off */
#define GROUPS(X) X(store) \
    X(address_space) X(bursts) X(cfi) X(cgroup_path) X(changes) X(checks) X(config) \
    X(container_names) \
    X(containers) X(crashes) X(deaths) X(demangle) X(derived) X(derived_traps) \
    X(diff) X(disassembly) X(draws) X(expiry) X(expression) X(hotspot_rules) \
    X(fair_share) X(functions) X(go_table) X(incidents) X(java_names) X(jit) X(kernel_names) X(list) X(live_counters) X(memory_budget) \
    X(object) X(origins) X(pack) X(params) X(perf_record) X(pins) X(processes) X(processor) X(procfs) \
    X(rollups) X(salvage) X(shares) X(sleepers) X(symbol_queue) X(text) X(thin) X(thinned_answers) \
    X(timed_call) X(timeline) X(trace) X(unchanged) X(units) X(waits) X(when) X(windows) X(workers)

#define DECLARE(name) int name##_tests(void);
#define ROW(name) {#name, name##_tests},

GROUPS(DECLARE)

static const struct {
    const char *name;
    int (*run)(void);
} groups[] = {GROUPS(ROW)};
/* clang-format on */

int main(int argc, char **argv)
{
    bool lists = argc == 2 && strcmp(argv[1], "--list") == 0, ran = false, failed = false;

    setlinebuf(stdout);
    each_case (group, groups) {
        if (lists) {
            puts(group->name);
        } else if (argc == 1 || (argc == 2 && strcmp(argv[1], group->name) == 0)) {
            failed |= group->run() != 0;
            ran = true;
        }
    }
    if (!ran && !lists)
        fprintf(stderr, "Usage: %s [GROUP | --list]\n", argv[0]);
    return ran || lists ? failed : 2;
}
