/* spin SECONDS [NAME...]: burns that long in hot(), or that long under each name in turn.
 * Built with -DUNDUMPABLE, it first closes itself to its own user, as ssh-agent does. */
#include <sys/prctl.h>

#include "burn.h"

FRAME void hot(int64_t length_ns)
{
    burn_until(used_ns() + length_ns);
}

int main(int argc, char **argv)
{
    int64_t length_ns = duration_ns(argc, argv);

#ifdef UNDUMPABLE
    prctl(PR_SET_DUMPABLE, 0);
#endif
    if (argc == 2)
        hot(length_ns);
    for (int i = 2; i < argc; i++) {
        prctl(PR_SET_NAME, argv[i]);
        hot(length_ns);
    }
    return 0;
}
