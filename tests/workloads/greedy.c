/* greedy SECONDS MODE COUNT: tries to make the profiler large.
 *
 *   paths DEPTH    burns under call paths of that depth, which never repeat
 *   naps THREADS   has so many threads sleep, each under a path of its own, 1,500 frames deep
 *   shared COUNT   maps so much code, and forks 100 children that each map one page more
 *   apart COUNT    forks 40 children that each map so much
 *
 * All but the first then burn in `settled`. */
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "burn.h"

static void (*steps[4])(long, unsigned *);
static pthread_barrier_t all_asleep;

FRAME void leaf(unsigned *seed)
{
    if (seed[1]) {
        pthread_barrier_wait(&all_asleep);
        pause();
    }
    for (int turn = 0; turn < 20000; turn++)
        __asm__ volatile("");
}

#define STEP(name)                                    \
    FRAME void name(long depth, unsigned *seed)       \
    {                                                 \
        if (depth)                                    \
            steps[rand_r(seed) % 4](depth - 1, seed); \
        else                                          \
            leaf(seed);                               \
    }

STEP(north)
STEP(east)
STEP(south)
STEP(west)

static void (*steps[4])(long, unsigned *) = {north, east, south, west};

static void *nap(void *number)
{
    north(1500, (unsigned[]){(unsigned)(uintptr_t)number, 1});
    return NULL;
}

static void start_naps(long count)
{
    pthread_attr_t small;
    pthread_t thread;

    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 17);
    pthread_barrier_init(&all_asleep, NULL, (unsigned)count + 1);
    for (long i = 0; i < count; i++) {
        if (pthread_create(&thread, &small, nap, (void *)i))
            exit(1);
    }
    pthread_barrier_wait(&all_asleep);
}

/* Slowly enough for the profiler to hear of each. */
static void map_code(long count)
{
    int fd = open("/proc/self/exe", O_RDONLY);

    for (long i = 0; i < count; i++) {
        if (mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) == MAP_FAILED)
            exit(1);
        if (i % 500 == 499)
            usleep(1000);
    }
}

static void fork_mappers(int children, long count)
{
    int done[2];
    char byte;

    if (pipe(done))
        exit(1);
    for (int i = 0; i < children; i++) {
        if (fork() == 0) {
            map_code(count);
            exit(write(done[1], "", 1) + pause() != 0);
        }
        if (read(done[0], &byte, 1) != 1)
            exit(1);
    }
}

FRAME void settled(int64_t length_ns)
{
    burn_until(used_ns() + length_ns);
}

int main(int argc, char **argv)
{
    int64_t length_ns = duration_ns(argc, argv);
    long count = argc == 4 ? atol(argv[3]) : 0;
    const char *mode = argc == 4 ? argv[2] : "";

    if (strcmp(mode, "paths") == 0) {
        for (unsigned seed[] = {1, 0}; used_ns() < length_ns;)
            north(count, seed);
        return 0;
    }
    if (strcmp(mode, "naps") == 0) {
        start_naps(count);
    } else if (strcmp(mode, "shared") == 0) {
        map_code(count);
        fork_mappers(100, 1);
    } else {
        fork_mappers(40, count);
    }
    settled(length_ns);
    return 0;
}
