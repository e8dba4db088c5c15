/* The helper's second job: downloads one debug file from debuginfod into the cache. */
#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "symbol/helper.h"

#define CACHE_BUDGET_BYTES ((off_t)(1024 * MIB))

struct cached {
    const char *path;
    struct stat status;
};

static int newest_first(const void *left, const void *right)
{
    return COMPARE(((const struct cached *)right)->status.st_ctime,
                   ((const struct cached *)left)->status.st_ctime);
}

/* Also removes the library's reminders of failures: the daemon decides when to try again. */
static void trim_cache(void)
{
    AUTO_ARRAY ARRAY(struct cached) files = {0};
    off_t total_bytes = 0;
    glob_t found;

    if (glob("*/debuginfo*", 0, NULL, &found) != 0)
        return;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct cached file = {found.gl_pathv[i]};

        if (stat(file.path, &file.status) == 0)
            array_push(&files, file);
    }
    array_sort(&files, newest_first);
    array_each (file, &files) {
        total_bytes += file->status.st_size;
        if (total_bytes > CACHE_BUDGET_BYTES || file->status.st_size == 0)
            unlink(file->path);
    }
    globfree(&found);
}

#define LOAD(library, function) ((typeof(function) *)dlsym(library, #function))

int helper_fetch(const char *build_id)
{
    /* Loaded only here: with curl and TLS behind it, it would add megabytes to the daemon. */
    void *library = dlopen("libdebuginfod.so.1", RTLD_NOW);

    if (!library)
        return HELPER_EXIT_NO_LIBRARY;
    if (fchdir(HELPER_CACHE_FD) < 0)
        return EXIT_FAILURE;

    /* The folders above the cache are closed to us. */
    setenv("DEBUGINFOD_CACHE_PATH", "/proc/self/cwd", 1);
    setenv("DEBUGINFOD_TIMEOUT", "20", 0);

    debuginfod_client *client = LOAD(library, debuginfod_begin)();
    int result = client ? LOAD(library, debuginfod_find_debuginfo)(
                              client, (const unsigned char *)build_id, 0, NULL)
                        : -ENOMEM;
    trim_cache();
    return result >= 0 ? EXIT_SUCCESS : result == -ENOENT ? HELPER_EXIT_NOT_FOUND : EXIT_FAILURE;
}
