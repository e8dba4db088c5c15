/* headless SECONDS: the first thread exits, and then a second one burns in hot(). */
#include <pthread.h>

#include "burn.h"

static int64_t length_ns;
static pthread_t first;

FRAME void hot(void)
{
    burn_until(used_ns() + length_ns);
}

FRAME void *survivor(void *unused)
{
    pthread_join(first, NULL);
    hot();
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t second;

    length_ns = duration_ns(argc, argv);
    first = pthread_self();
    if (pthread_create(&second, NULL, survivor, NULL))
        return 1;
    pthread_exit(NULL);
}
