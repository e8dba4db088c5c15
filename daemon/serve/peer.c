#include "serve/peer.h"

#include <errno.h>
#include <grp.h>
#include <sys/socket.h>
#include <unistd.h>

#define ADMIN_GROUP "profd"

bool peer_identify(int fd, struct peer *peer)
{
    struct ucred credentials;
    socklen_t size_bytes = sizeof credentials;

    *peer = (struct peer){0};
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &credentials, &size_bytes) < 0)
        return false;
    peer->uid = credentials.uid;
    peer->pid = credentials.pid;

    /* The first call fails, and says how much room the second needs. */
    size_bytes = 0;
    getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size_bytes);
    array_reserve(&peer->groups, size_bytes / sizeof(gid_t));
    if (getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, peer->groups.at, &size_bytes) == 0)
        peer->groups.count = size_bytes / sizeof(gid_t);
    array_push(&peer->groups, credentials.gid);
    return true;
}

void peer_deinit(struct peer *peer)
{
    array_deinit(&peer->groups);
}

static bool is_in_admin_group(const struct peer *peer)
{
    AUTO_FREE char *scratch = NULL;
    struct group entry, *found = NULL;
    int result = ERANGE;

    for (size_t size_bytes = 4 * KIB; result == ERANGE && size_bytes <= 4 * MIB; size_bytes *= 4) {
        scratch = memory_resize(scratch, size_bytes, 1);
        result = getgrnam_r(ADMIN_GROUP, &entry, scratch, size_bytes, &found);
    }
    array_each (group, &peer->groups) {
        if (found && *group == found->gr_gid)
            return true;
    }
    return false;
}

bool peer_is_owner(const struct peer *peer)
{
    return peer->uid == 0 || peer->uid == geteuid();
}

struct rights peer_rights(const struct peer *peer)
{
    return (struct rights){peer_is_owner(peer) || is_in_admin_group(peer), peer->uid,
                           (uint32_t)peer->pid};
}
