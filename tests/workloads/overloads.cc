/* overloads SECONDS: burns that long in each of two functions of one name. */
#include "burn.h"

FRAME void work(int64_t length_ns)
{
    burn_until(used_ns() + length_ns);
}

FRAME void work(int64_t length_ns, const char *)
{
    burn_until(used_ns() + length_ns);
}

int main(int argc, char **argv)
{
    work(duration_ns(argc, argv));
    work(duration_ns(argc, argv), "");
    return 0;
}
