/* relay SECONDS [HOW PROGRAM ARGUMENT...]: burns in HOT(), and then runs the next program.
 * HOW is exec, thread (exec from a second thread), fork (whose child burns first), memfd, or
 * signal (exec, once SIGUSR1 has come). Builds that differ in -DHOT have the same layout. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

#ifndef HOT
#define HOT hot
#endif

static int64_t length_ns;

FRAME void HOT(void)
{
    burn_until(used_ns() + length_ns);
}

FRAME void *pass_on(void *command)
{
    HOT();
    execv(*(char **)command, command);
    _exit(1);
}

static void run_from_memory(char **command)
{
    int from = open(*command, O_RDONLY), to = memfd_create("program", MFD_CLOEXEC);

    while (sendfile(to, from, NULL, 1 << 20) > 0)
        continue;
    fexecve(to, command, environ);
}

int main(int argc, char **argv)
{
    pthread_t thread;
    sigset_t awaited;
    int status;

    sigemptyset(&awaited);
    sigaddset(&awaited, SIGUSR1);
    sigprocmask(SIG_BLOCK, &awaited, NULL);
    length_ns = duration_ns(argc, argv);
    HOT();
    if (argc < 4)
        return 0;

    if (strcmp(argv[2], "thread") == 0)
        return pthread_create(&thread, NULL, pass_on, argv + 3) || pthread_join(thread, NULL);
    if (strcmp(argv[2], "fork") == 0 && fork() != 0)
        return wait(&status) < 0 || status != 0;
    if (strcmp(argv[2], "memfd") == 0)
        run_from_memory(argv + 3);
    if (strcmp(argv[2], "signal") == 0)
        sigwait(&awaited, &status);
    pass_on(argv + 3);
}
