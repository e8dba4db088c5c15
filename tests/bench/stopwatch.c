/* stopwatch SECONDS FILE: reads the clock without pause, over 4 KiB of stack, and writes how many
 * microseconds a second it lost to interrupts. */
#include <string.h>

#include "../workloads/burn.h"

/* A shorter gap is the reading itself. In a longer one, another thread had the CPU. */
enum {
    SHORTEST_NS = 500,
    LONGEST_NS = 100000
};

int main(int argc, char **argv)
{
    volatile uint8_t stack[4096] = {0};
    int64_t length_ns = duration_ns(argc, argv), watched_ns = stack[0], lost_ns = 0;
    FILE *out = argc == 3 ? fopen(argv[2], "w") : NULL;

    if (!out)
        return 2;
    for (int64_t last_ns = clock_ns(CLOCK_MONOTONIC), gap_ns; watched_ns < length_ns;
         last_ns += gap_ns) {
        gap_ns = clock_ns(CLOCK_MONOTONIC) - last_ns;
        watched_ns += gap_ns < LONGEST_NS ? gap_ns : 0;
        lost_ns += gap_ns > SHORTEST_NS && gap_ns < LONGEST_NS ? gap_ns : 0;
    }
    fprintf(out, "%f\n", 1e6 * (double)lost_ns / (double)watched_ns);
    return fclose(out);
}
