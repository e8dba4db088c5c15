/* many_threads SECONDS THREADS: each thread wakes once a second, and does a little work. */
#include <pthread.h>
#include <unistd.h>

#include "../workloads/burn.h"

static int64_t seconds;

FRAME void *work_now_and_then(void *delay_us)
{
    usleep((useconds_t)(uintptr_t)delay_us);
    for (int64_t second = 0; second < seconds; second++) {
        if (second)
            sleep(1);
        for (int turn = 0; turn < 200000; turn++)
            __asm__ volatile("");
    }
    return NULL;
}

int main(int argc, char **argv)
{
    size_t count = argc == 3 ? strtoul(argv[2], NULL, 10) : 1;
    pthread_attr_t small;
    pthread_t thread;

    seconds = duration_ns(argc, argv) / NS_PER_S;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 64 * 1024);
    pthread_attr_setdetachstate(&small, PTHREAD_CREATE_DETACHED);
    for (size_t i = 0; i < count; i++) {
        if (pthread_create(&thread, &small, work_now_and_then, (void *)(i * 1000000 / count)) != 0)
            return 1;
    }
    pthread_exit(NULL);
}
