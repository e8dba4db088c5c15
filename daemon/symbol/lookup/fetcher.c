#include "symbol/lookup/fetcher.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/file.h"
#include "object/elf.h"
#include "symbol/helper/child.h"
#include "symbol/helper/helper.h"

#define DOWNLOAD_DEADLINE_NS (600 * NS_PER_S)
#define POLL_NS (50 * NS_PER_MS)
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
    struct fetcher_options options; /* with a cache_dir of its own */
    int cache_fd;
    ARRAY(struct request) requests; /* the first that is not over is the child's */
    struct child child;

    /* After a failure, one download is tried again even if nobody wants it. */
    char failed_id[ELF_IDENTITY_SIZE];
    int64_t retry_ns;
};

static struct error *open_cache(struct fetcher *fetcher)
{
    const char *folder = fetcher->options.cache_dir;

    if (fetcher->cache_fd >= 0 && !file_place_of(fetcher->cache_fd).is_deleted)
        return NULL;
    file_close_at(&fetcher->cache_fd);
    if (mkdir(folder, 0700) < 0 && errno != EEXIST)
        return error_from_errno("cannot create %s", folder);

    AUTO_CLOSE int fd = open(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || (helper_changes_user() && fchown(fd, HELPER_UID, HELPER_UID) < 0))
        return error_from_errno("cannot set up %s", folder);
    fetcher->cache_fd = file_take(&fd);
    return NULL;
}

struct fetcher *fetcher_create(const struct fetcher_options *options)
{
    struct fetcher *fetcher = memory_new(struct fetcher);

    *fetcher = (struct fetcher){.options = *options, .cache_fd = -1, .child = NO_CHILD};
    fetcher->options.cache_dir = memory_copy_string(options->cache_dir);
    error_destroy(open_cache(fetcher)); /* the first download tries again, and reports it */
    return fetcher;
}

void fetcher_destroy(struct fetcher *fetcher)
{
    if (fetcher->child.fd >= 0)
        child_finish(&fetcher->child);
    file_close_at(&fetcher->cache_fd);
    array_deinit(&fetcher->requests);
    memory_free((char *)fetcher->options.cache_dir);
    memory_free(fetcher);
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

/* Takes the error, which is NULL if the server has answered. */
static void conclude(struct fetcher *fetcher, struct request *request, struct error *error)
{
    request->forget_ns = clock_monotonic_ns() + (error ? RETRY_UNREACHABLE_NS : RETRY_UNKNOWN_NS);
    if (error && !request->problem)
        request->problem = "the download from debuginfod failed (check debuginfod-urls)";
    fetcher->retry_ns = error ? request->forget_ns : 0;
    memcpy(fetcher->failed_id, request->build_id, sizeof fetcher->failed_id);
    job_health_report(fetcher->options.jobs, JOB_DOWNLOADS, error);
}

static struct error *judge(struct request *request, int status)
{
    if (status == HELPER_EXIT_NOT_FOUND)
        request->problem = "debuginfod does not have its debug file";
    else if (status == HELPER_EXIT_TOO_LARGE)
        request->problem = "its debug file is larger than debuginfod-cache-size";
    else if (status == HELPER_EXIT_NO_LIBRARY)
        request->problem = "debuginfod is configured, but libdebuginfod.so.1 is not installed";
    if (status == EXIT_SUCCESS || status == HELPER_EXIT_NOT_FOUND ||
        status == HELPER_EXIT_TOO_LARGE)
        return NULL;
    return error_create(ERROR_UNAVAILABLE, "%s",
                        request->problem ?: "no server has answered (check debuginfod-urls)");
}

static struct error *start_download(struct fetcher *fetcher, const char *build_id)
{
    TRY(open_cache(fetcher));

    AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    AUTO_FREE char *servers = memory_format("DEBUGINFOD_URLS=%s", fetcher->options.servers);
    AUTO_FREE char *size =
        memory_format(HELPER_CACHE_SIZE "=%" PRIu64, fetcher->options.cache_bytes);
    AUTO_ARRAY ARRAY(const char *) environment = {0};
    const int fds[] = {nothing, nothing, nothing, [HELPER_CACHE_FD] = fetcher->cache_fd};
    const char *arguments[] = {"profd", HELPER_FETCH, build_id, NULL};

    array_push(&environment, servers);
    array_push(&environment, size);
    for (char **variable = environ; *variable; variable++) {
        if (strcasestr(*variable, "_proxy="))
            array_push(&environment, *variable);
    }
    array_push(&environment, NULL);

    struct spawn_options spawn_options = {.arguments = arguments,
                                          .environment = environment.at,
                                          .fds = fds,
                                          .fd_count = COUNT_OF(fds)};
    return child_start(&fetcher->child, fetcher->options.spawner, &spawn_options,
                       DOWNLOAD_DEADLINE_NS);
}

int64_t fetcher_update(struct fetcher *fetcher)
{
    if (fetcher->retry_ns && clock_monotonic_ns() > fetcher->retry_ns) {
        fetcher->retry_ns = 0;
        fetcher_want(fetcher, fetcher->failed_id);
    }
    array_each (request, &fetcher->requests) {
        if (request->forget_ns)
            continue;

        struct error *error =
            fetcher->child.fd < 0 ? start_download(fetcher, request->build_id) : NULL;
        if (!error && !child_is_over(&fetcher->child, 0))
            return clock_monotonic_ns() + POLL_NS;
        conclude(fetcher, request, error ?: judge(request, child_finish(&fetcher->child).status));
    }
    return fetcher->retry_ns ?: INT64_MAX;
}
