#include "serve/socket_file.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "protocol/places.h"

static int open_socket(void)
{
    return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

static struct error *clear_the_way(const struct sockaddr_un *address)
{
    const char *path = address->sun_path;
    struct stat status;

    if (lstat(path, &status) < 0)
        return NULL;
    if (!S_ISSOCK(status.st_mode))
        return error_create(ERROR_FAILED, "%s exists, and is not a socket (move it, or set socket)",
                            path);

    AUTO_CLOSE int probe = open_socket();
    if (connect(probe, (const struct sockaddr *)address, sizeof *address) == 0 || errno == EAGAIN) {
        return error_create(
            ERROR_UNAVAILABLE,
            "another profd is already running on %s (stop it, or set another socket)", path);
    }
    if (errno != ECONNREFUSED || unlink(path) < 0)
        return error_from_errno("cannot replace the socket %s", path);
    return NULL;
}

struct error *socket_file_claim(const char *path, int *fd)
{
    AUTO_FREE char *folder = file_folder_of(path);
    struct sockaddr_un address;

    TRY(places_socket_address(path, &address));
    TRY(file_make_folder(folder, 0755));
    TRY(clear_the_way(&address));

    /* By umask and not by chmod, which would follow a link put there meanwhile. The files that
     * other threads make meanwhile are given a private mode anyway. */
    AUTO_CLOSE int listener = open_socket();
    mode_t usual = umask(0111);
    int bound = bind(listener, (const struct sockaddr *)&address, sizeof address);
    umask(usual);
    if (bound < 0 || listen(listener, SOMAXCONN) < 0)
        return error_from_errno("cannot listen on %s", path);
    *fd = file_take(&listener);
    return NULL;
}
