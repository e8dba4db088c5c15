/* threads SECONDS: a thread named major burns 75% of that, and one named minor the rest. */
#include <pthread.h>
#include <sys/prctl.h>

#include "burn.h"

FRAME void *run_major(void *length_ns)
{
    prctl(PR_SET_NAME, "major");
    burn_until(*(int64_t *)length_ns * 3 / 4);
    return NULL;
}

FRAME void *run_minor(void *length_ns)
{
    prctl(PR_SET_NAME, "minor");
    burn_until(*(int64_t *)length_ns / 4);
    return NULL;
}

int main(int argc, char **argv)
{
    int64_t length_ns = duration_ns(argc, argv);
    pthread_t major, minor;

    return pthread_create(&major, NULL, run_major, &length_ns) ||
           pthread_create(&minor, NULL, run_minor, &length_ns) || pthread_join(major, NULL) ||
           pthread_join(minor, NULL);
}
