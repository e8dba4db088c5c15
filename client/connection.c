#include "connection.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "protocol/places.h"

enum {
    TIMEOUT_SECONDS = 180 /* beyond the longest query-timeout */
};

static struct error *connect_to(const char *path, int *fd)
{
    const struct timeval deadline = {TIMEOUT_SECONDS, 0};
    struct sockaddr_un address;

    TRY(places_socket_address(path, &address));

    AUTO_CLOSE int opened = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(opened, SOL_SOCKET, SO_RCVTIMEO, &deadline, sizeof deadline);
    setsockopt(opened, SOL_SOCKET, SO_SNDTIMEO, &deadline, sizeof deadline);
    if (connect(opened, (struct sockaddr *)&address, sizeof address) == 0) {
        *fd = file_take(&opened);
        return NULL;
    }
    if (errno == EACCES || errno == EPERM) {
        return error_create(ERROR_PERMISSION,
                            "no permission to reach %s (use sudo, or get access to its folder)",
                            path);
    }
    if (errno == ENOENT || errno == ECONNREFUSED || errno == ENOTDIR) {
        return error_create(ERROR_NO_DAEMON,
                            "no daemon is running at %s (start one with `sudo profd`, "
                            "or point --socket or $PROFD_SOCKET at yours)",
                            path);
    }
    return error_from_errno("cannot connect to %s", path);
}

static struct error *find_daemon(const char *path, int *fd)
{
    const char *from_environment = getenv("PROFD_SOCKET");
    AUTO_FREE char *own = places_socket(false);
    AUTO_FREE char *system = places_socket(true);

    if (path || (from_environment && *from_environment))
        return connect_to(path ?: from_environment, fd);
    if (geteuid() != 0 && !error_dismiss(connect_to(own, fd)))
        return NULL;
    return connect_to(system, fd);
}

static struct error *read_line(int fd, struct buffer *line)
{
    enum {
        STEP_BYTES = 1 << 16
    };

    while (line->count == 0 || line->at[line->count - 1] != '\n') {
        ssize_t got = read(fd, buffer_room(line, STEP_BYTES), STEP_BYTES);

        if (got > 0)
            line->count += (size_t)got;
        else if (got < 0 && errno == EAGAIN)
            return error_create(ERROR_FAILED,
                                "profd has not answered in %d seconds (is it stopped?)",
                                TIMEOUT_SECONDS);
        else if (got == 0 || errno != EINTR)
            return error_create(ERROR_FAILED,
                                "profd closed the connection before it answered (see its log)");
    }
    return NULL;
}

static struct error *error_in(const char *line)
{
    if (!text_starts_with(line, "{\"error\":"))
        return NULL;

    AUTO_JSON json_t *reply = json_loads(line, 0, NULL);
    const json_t *error = json_object_get(reply, "error");
    return error_create(error_code_named(json_get_string(error, "code")), "%s",
                        json_get_string(error, "message"));
}

struct error *connection_ask(const char *path, const json_t *request, struct buffer *reply)
{
    AUTO_BUFFER struct buffer line = {0};
    AUTO_CLOSE int fd = -1;

    TRY(find_daemon(path, &fd));
    json_write_line(request, &line);
    /* If this falls short the daemon has hung up, and its last words say why. */
    send(fd, line.at, line.count, MSG_NOSIGNAL);
    TRY(read_line(fd, reply));
    return error_in(buffer_string(reply));
}
