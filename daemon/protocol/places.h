/* Where things are unless somebody says otherwise: the system's folders for root, and the XDG ones
 * for an ordinary user. The caller frees the paths. */
#pragma once

#include <stdbool.h>
#include <sys/un.h>

#include "base/error.h"

char *places_config(bool for_root);
char *places_state_dir(bool for_root);
char *places_socket(bool for_root);

MUST_CHECK struct error *places_socket_address(const char *path, struct sockaddr_un *address);
