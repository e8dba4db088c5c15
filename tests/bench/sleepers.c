/* Starts some threads that sleep for good, says so, and sleeps too. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void *sleep_for_good(void *unused)
{
    pause();
    return unused;
}

int main(int argc, char **argv)
{
    pthread_attr_t small;
    pthread_t thread;

    if (argc != 3)
        return 2;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 64 * 1024);
    for (int count = atoi(argv[1]); count > 1; count--) {
        if (pthread_create(&thread, &small, sleep_for_good, NULL) != 0)
            return 1;
    }
    fclose(fopen(argv[2], "w"));
    pause();
}
