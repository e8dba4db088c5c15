#include "symbol/fetcher.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/file.h"
#include "object/elf.h"
#include "symbol/child.h"
#include "symbol/helper.h"

#define DOWNLOAD_DEADLINE_NS (600 * NS_PER_S)
#define RETRY_UNKNOWN_NS (600 * NS_PER_S)
#define RETRY_UNREACHABLE_NS (60 * NS_PER_S)

enum {
    MAX_REQUESTS = 1024
};

struct request {
    char build_id[ELF_IDENTITY_SIZE];
    int64_t forget_ns; /* 0 until it is over */
    const char *problem;
};

struct fetcher {
    struct spawner *spawner;
    char *servers;
    int cache_fd;
    ARRAY(struct request) requests; /* the first that is not over is the child's */
    struct child child;
};

struct error *fetcher_create(struct spawner *spawner, const char *servers, const char *cache_dir,
                             struct fetcher **fetcher)
{
    TRY(file_make_folder(cache_dir, 0700));

    AUTO_CLOSE int fd = open(cache_dir, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || (helper_changes_user() && fchown(fd, HELPER_UID, HELPER_UID) < 0))
        return error_from_errno("cannot set up %s", cache_dir);
    *fetcher = memory_new(struct fetcher);
    **fetcher =
        (struct fetcher){spawner, memory_copy_string(servers), file_take(&fd), .child = NO_CHILD};
    return NULL;
}

void fetcher_destroy(struct fetcher *fetcher)
{
    if (fetcher->child.fd >= 0)
        child_finish(&fetcher->child);
    close(fetcher->cache_fd);
    array_deinit(&fetcher->requests);
    free(fetcher->servers);
    free(fetcher);
}

int fetcher_cache_fd(const struct fetcher *fetcher)
{
    return fetcher->cache_fd;
}

static const struct request *find(const struct fetcher *fetcher, const char *build_id)
{
    array_each (request, &fetcher->requests) {
        if (strcmp(request->build_id, build_id) == 0)
            return request;
    }
    return NULL;
}

void fetcher_want(struct fetcher *fetcher, const char *build_id)
{
    struct request wanted = {0};
    size_t kept = 0;

    array_each (request, &fetcher->requests) {
        if (!request->forget_ns || request->forget_ns > clock_monotonic_ns())
            fetcher->requests.at[kept++] = *request;
    }
    fetcher->requests.count = kept;
    snprintf(wanted.build_id, sizeof wanted.build_id, "%s", build_id);
    if (kept < MAX_REQUESTS && !find(fetcher, build_id))
        array_push(&fetcher->requests, wanted);
}

bool fetcher_is_fetching(const struct fetcher *fetcher, const char *build_id)
{
    const struct request *request = find(fetcher, build_id);

    return request && !request->forget_ns;
}

const char *fetcher_problem(const struct fetcher *fetcher, const char *build_id)
{
    const struct request *request = find(fetcher, build_id);

    return request ? request->problem : NULL;
}

static void conclude(struct request *request, int status)
{
    bool answered = status == EXIT_SUCCESS || status == HELPER_EXIT_NOT_FOUND;

    request->forget_ns =
        clock_monotonic_ns() + (answered ? RETRY_UNKNOWN_NS : RETRY_UNREACHABLE_NS);
    if (status == HELPER_EXIT_NOT_FOUND)
        request->problem = "debuginfod does not have its debug file";
    else if (status == HELPER_EXIT_NO_LIBRARY)
        request->problem = "debuginfod is configured, but libdebuginfod.so.1 is not installed";
    else if (status != EXIT_SUCCESS)
        request->problem = "the download from debuginfod failed (check debuginfod-urls)";
}

static bool start_download(struct fetcher *fetcher, const char *build_id)
{
    AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    AUTO_FREE char *servers = memory_format("DEBUGINFOD_URLS=%s", fetcher->servers);
    AUTO_ARRAY ARRAY(const char *) environment = {0};
    const int fds[] = {nothing, nothing, nothing, [HELPER_CACHE_FD] = fetcher->cache_fd};
    const char *arguments[] = {"profd", HELPER_FETCH, build_id, NULL};

    array_push(&environment, servers);
    for (char **variable = environ; *variable; variable++) {
        if (strcasestr(*variable, "_proxy="))
            array_push(&environment, *variable);
    }
    array_push(&environment, NULL);

    struct spawning spawning = {arguments, environment.at, fds, COUNT_OF(fds)};
    return !error_dismiss(
        child_start(&fetcher->child, fetcher->spawner, &spawning, DOWNLOAD_DEADLINE_NS));
}

bool fetcher_tend(struct fetcher *fetcher)
{
    array_each (request, &fetcher->requests) {
        if (request->forget_ns)
            continue;
        if (fetcher->child.fd >= 0) {
            if (!child_is_over(&fetcher->child, 0))
                return true;
            conclude(request, child_finish(&fetcher->child).status);
            continue;
        }
        if (start_download(fetcher, request->build_id))
            return true;
        conclude(request, EXIT_FAILURE);
    }
    return false;
}
