/* reader SECONDS: spends half of that in user mode, and half in the kernel, beneath read(). */
#include <fcntl.h>
#include <unistd.h>

#include "burn.h"

FRAME void compute(int64_t deadline_ns)
{
    burn_until(deadline_ns);
}

FRAME int read_zeros(int64_t deadline_ns)
{
    static char block[4 << 20];
    int fd = open("/dev/zero", O_RDONLY);

    while (used_ns() < deadline_ns) {
        if (read(fd, block, sizeof block) < 0)
            return 1;
    }
    return 0;
}

int main(int argc, char **argv)
{
    int64_t length_ns = duration_ns(argc, argv), start_ns = used_ns();

    compute(start_ns + length_ns / 2);
    return read_zeros(start_ns + length_ns);
}
