/* The socket's place in the file system. A live daemon keeps it, and a dead one's is taken over. */
#pragma once

#include "base/error.h"

/* Gives a listening socket that anybody may connect to. */
MUST_CHECK struct error *socket_file_claim(const char *path, int *fd);
