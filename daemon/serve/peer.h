/* Who is at the other end of a Unix socket, and what they may see. */
#pragma once

#include <sys/types.h>

#include "base/array.h"
#include "profile/filter.h"

struct peer {
    uid_t uid;
    pid_t pid;
    ARRAY(gid_t) groups;
};

bool peer_identify(int fd, struct peer *peer);
void peer_deinit(struct peer *peer);

/* Root, the daemon's own user and the group `profd` see everything. Looks the group up, which may
 * block. */
struct rights peer_rights(const struct peer *peer);

/* Whether it is root or profd's own user. This looks nothing up. */
bool peer_is_owner(const struct peer *peer);
