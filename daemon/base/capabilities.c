#include "base/capabilities.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel takes each set in two halves. */
typedef struct __user_cap_data_struct halves[_LINUX_CAPABILITY_U32S_3];

static bool exchange(long call, halves sets)
{
    return syscall(call, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3}, sets) ==
           0;
}

bool capabilities_have(uint64_t set)
{
    halves sets = {0};

    return exchange(SYS_capget, sets) &&
           (((uint64_t)sets[1].effective << 32 | sets[0].effective) & set) == set;
}

bool capabilities_keep_only(uint64_t set)
{
    halves sets = {0};

    if (!exchange(SYS_capget, sets))
        return false;
    for (int half = 0; half < _LINUX_CAPABILITY_U32S_3; half++, set >>= 32) {
        sets[half].effective &= (uint32_t)set;
        sets[half].permitted &= (uint32_t)set;
        sets[half].inheritable &= (uint32_t)set;
    }
    /* Root would otherwise get them all back with its next execve. */
    return exchange(SYS_capset, sets) && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0;
}
