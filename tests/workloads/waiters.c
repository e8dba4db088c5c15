/* waiters FOLDER WAY...: a thread of each name waits in that way, in in_WAY(), until it is killed.
 * Each first writes what it will wait on, as /proc would name it, to FOLDER/WAY.target. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "burn.h"

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;
static char block[1 << 18];
static int spliced[2];
static __thread const char *way_name;

static int must(long result)
{
    if (result < 0)
        err(1, "%s", way_name);
    return (int)result;
}

__attribute__((format(printf, 1, 2))) static void announce(const char *format, ...)
{
    char name[64];
    va_list values;

    snprintf(name, sizeof name, "%s.target", way_name);

    int fd = must(creat(name, 0644));
    va_start(values, format);
    must(vdprintf(fd, format, values));
    va_end(values);
    close(fd);
}

static unsigned long inode_of(int fd)
{
    struct stat file;

    must(fstat(fd, &file));
    return file.st_ino;
}

FRAME void in_mutex(void)
{
    announce("futex %p", (void *)&held);
    pthread_mutex_lock(&held);
}

FRAME void in_flock(void)
{
    must(flock(must(creat("locked", 0600)), LOCK_EX));
    must(flock(must(creat("locked", 0600)), LOCK_EX));
}

FRAME void in_full_pipe(void)
{
    int ends[2];

    must(pipe(ends));
    announce("pipe:[%lu]", inode_of(ends[1]));
    for (;;)
        must(write(ends[1], block, sizeof block));
}

FRAME void in_empty_pipe(void)
{
    int ends[2];

    must(pipe(ends));
    announce("pipe:[%lu]", inode_of(ends[0]));
    must(read(ends[0], block, 1));
}

/* Announces both ends too, on a second line. */
FRAME void in_socket(void)
{
    struct sockaddr_in far = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}},
                       near = {0};
    socklen_t size = sizeof far;
    int server = must(socket(AF_INET, SOCK_STREAM, 0)),
        client = must(socket(AF_INET, SOCK_STREAM, 0));

    must(bind(server, (struct sockaddr *)&far, size));
    must(listen(server, 1));
    must(getsockname(server, (struct sockaddr *)&far, &size));
    must(connect(client, (struct sockaddr *)&far, size));
    must(getsockname(client, (struct sockaddr *)&near, &size));
    announce("socket:[%lu]\ntcp 127.0.0.1:%u -> 127.0.0.1:%u", inode_of(client),
             ntohs(near.sin_port), ntohs(far.sin_port));
    must(read(client, block, 1));
}

FRAME void in_vfork(void)
{
    /* NOLINTBEGIN(clang-analyzer-*fork): a child that holds its parent up is the point. */
    if (vfork() == 0) {
        prctl(PR_SET_NAME, "vforked");
        for (;;)
            pause();
    }
    /* NOLINTEND(clang-analyzer-*fork) */
}

FRAME void in_disk(void)
{
    int fd = must(open("written", O_WRONLY | O_CREAT | O_SYNC, 0600));

    for (;;)
        must(pwrite(fd, block, sizeof block, 0));
}

FRAME void in_nanosleep(void)
{
    nanosleep(&(struct timespec){.tv_sec = 3600}, NULL);
}

FRAME void in_condition(void)
{
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t never = PTHREAD_COND_INITIALIZER;

    pthread_mutex_lock(&mutex);
    for (;;)
        pthread_cond_wait(&never, &mutex);
}

FRAME void in_epoll(void)
{
    must(epoll_wait(must(epoll_create1(0)), &(struct epoll_event){0}, 1, -1));
}

FRAME void in_timerfd(void)
{
    must(read(must(timerfd_create(CLOCK_MONOTONIC, 0)), block, sizeof(uint64_t)));
}

/* The kernel holds the pipe's mutex for as long as this waits for the socket. */
FRAME void in_splice(void)
{
    int ends[2];

    must(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    must(splice(ends[0], NULL, spliced[1], NULL, 1, 0));
}

/* Goes with `splice`. */
FRAME void in_kernel_lock(void)
{
    for (int count;;)
        must(ioctl(spliced[0], FIONREAD, &count));
}

static const struct way {
    const char *name;
    void (*wait)(void);
} ways[] = {
    {"mutex", in_mutex},
    {"flock", in_flock},
    {"full_pipe", in_full_pipe},
    {"empty_pipe", in_empty_pipe},
    {"socket", in_socket},
    {"vfork", in_vfork},
    {"disk", in_disk},
    {"nanosleep", in_nanosleep},
    {"condition", in_condition},
    {"epoll", in_epoll},
    {"timerfd", in_timerfd},
    {"splice", in_splice},
    {"kernel_lock", in_kernel_lock},
};

FRAME void *begin(void *name)
{
    way_name = name;
    prctl(PR_SET_NAME, name);
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++) {
        if (strcmp(ways[i].name, name) == 0)
            ways[i].wait();
    }
    errx(1, "%s did not wait", way_name);
}

int main(int argc, char **argv)
{
    pthread_attr_t small;
    pthread_t thread;

    if (argc < 3)
        errx(2, "usage: waiters FOLDER WAY...");
    way_name = argv[1];
    must(chdir(argv[1]));
    must(pipe(spliced));
    pthread_mutex_lock(&held);
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 17);
    for (int i = 2; i < argc; i++) {
        if (pthread_create(&thread, &small, begin, argv[i]) != 0)
            errx(1, "cannot start a thread");
    }
    return pthread_join(thread, NULL);
}
