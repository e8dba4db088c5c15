#include "protocol/places.h"

#include <string.h>
#include <sys/socket.h>

#include "base/memory.h"

/* The XDG specification has relative paths ignored. */
static const char *absolute_from(const char *variable)
{
    const char *path = getenv(variable);

    return path && path[0] == '/' ? path : NULL;
}

static char *under_xdg(const char *variable, const char *in_home, const char *rest)
{
    const char *folder = absolute_from(variable);

    return folder ? memory_format("%s/%s", folder, rest)
                  : memory_format("%s/%s/%s", absolute_from("HOME") ?: "", in_home, rest);
}

char *places_config(bool for_root)
{
    return for_root ? memory_copy_string(SYSCONFDIR "/profd/profd.conf")
                    : under_xdg("XDG_CONFIG_HOME", ".config", "profd/profd.conf");
}

char *places_state_dir(bool for_root)
{
    return for_root ? memory_copy_string("/var/lib/profd")
                    : under_xdg("XDG_STATE_HOME", ".local/state", "profd");
}

char *places_socket(bool for_root)
{
    if (for_root)
        return memory_copy_string("/run/profd/profd.sock");
    return under_xdg(absolute_from("XDG_RUNTIME_DIR") ? "XDG_RUNTIME_DIR" : "XDG_STATE_HOME",
                     ".local/state", "profd/profd.sock");
}

struct error *places_socket_address(const char *path, struct sockaddr_un *address)
{
    size_t length = strlen(path);

    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (length == 0 || length >= sizeof address->sun_path) {
        return error_create(ERROR_INVALID,
                            "the path of a socket must have 1 to %zu bytes, and '%s' has %zu",
                            sizeof address->sun_path - 1, path, length);
    }
    memcpy(address->sun_path, path, length);
    return NULL;
}
