/* stranded SECONDS ADDRESS: calls the string function at that address of libc with null pointers,
 * and burns in the handler of the signal. That puts the function in every stack, whether or not the
 * processor has its instructions. */
#define _GNU_SOURCE
#include "burn.h"

#include <dlfcn.h>
#include <link.h>
#include <signal.h>
#include <unistd.h>

static int64_t length_ns;

static void linger(int signal_number)
{
    (void)signal_number;
    burn_until(used_ns() + length_ns);
    _exit(0);
}

int main(int argc, char **argv)
{
    struct link_map *libc;

    length_ns = duration_ns(argc, argv);
    if (argc < 3 || dlinfo(dlopen("libc.so.6", RTLD_LAZY), RTLD_DI_LINKMAP, &libc) != 0)
        return 2;
    signal(SIGILL, linger);
    signal(SIGSEGV, linger);
    ((void (*)(void *, void *, size_t))(libc->l_addr + strtoul(argv[2], NULL, 0)))(NULL, NULL, 256);
    return 1;
}
