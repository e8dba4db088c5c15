/* many_processes SECONDS COUNT: starts that many short processes in each of them. */
#include <spawn.h>
#include <sys/wait.h>

#include "../workloads/burn.h"

int main(int argc, char **argv)
{
    int64_t due_ns = clock_ns(CLOCK_MONOTONIC), end_ns = due_ns + duration_ns(argc, argv);
    int64_t interval_ns = NS_PER_S / atoi(argv[2]);
    pid_t child;

    for (; due_ns < end_ns; due_ns += interval_ns) {
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
                        &(struct timespec){due_ns / NS_PER_S, due_ns % NS_PER_S}, NULL);
        if (posix_spawn(&child, "/bin/true", NULL, NULL, (char *[]){"true", NULL}, NULL) != 0)
            return 1;
        while (waitpid(-1, NULL, WNOHANG) > 0)
            continue;
    }
    while (wait(NULL) > 0)
        continue;
    return 0;
}
