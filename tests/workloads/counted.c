/* counted FAULTS NAPS: takes that many page faults, a quarter of them in few_faults(), and then
 * sleeps that often. */
#include <sys/mman.h>
#include <unistd.h>

#include "burn.h"

enum {
    PAGE_BYTES = 4096
};

INLINE void fault(volatile char *page, int count)
{
    for (int i = 0; i < count; i++) {
        *page = 1; /* line: fault */
        madvise((void *)page, PAGE_BYTES, MADV_DONTNEED);
    }
}

FRAME void many_faults(char *page, int count)
{
    fault(page, count);
}

FRAME void few_faults(char *page, int count)
{
    fault(page, count);
}

FRAME void nap(int count)
{
    for (int i = 0; i < count; i++)
        usleep(100); /* line: nap */
}

int main(int argc, char **argv)
{
    char *page = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (argc != 3)
        return 2;
    for (int round = atoi(argv[1]) / 4; round > 0; round--) {
        many_faults(page, 3);
        few_faults(page, 1);
    }
    nap(atoi(argv[2]));
    return 0;
}
