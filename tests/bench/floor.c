/* floor HZ: has each CPU interrupted as a profiler would, and takes nothing from it. */
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .size = sizeof attr,
                                   .config = PERF_COUNT_SW_CPU_CLOCK,
                                   .sample_period = 1000000000 / (argc == 2 ? atoi(argv[1]) : 1)};

    for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN); cpu++) {
        if (syscall(SYS_perf_event_open, &attr, -1, cpu, -1, 0) < 0) {
            perror("perf_event_open");
            return 1;
        }
    }
    puts("ready");
    fflush(stdout);
    pause();
}
