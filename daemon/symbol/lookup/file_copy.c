#include "symbol/lookup/file_copy.h"

#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/async_close.h"

struct copying {
    int fd, copy_fd;
    size_t room_bytes, size_bytes;
};

/* Kept code records its file's time, so the copy has that too. */
static void run_copying(void *self)
{
    struct copying *copying = self;
    AUTO_CLOSE int copy = memfd_create("profd-copy", MFD_CLOEXEC);
    struct stat status;
    off_t offset = 0;

    if (fstat(copying->fd, &status) < 0 || (size_t)status.st_size > copying->room_bytes)
        return;
    while (offset < status.st_size) {
        if (sendfile(copy, copying->fd, &offset, (size_t)(status.st_size - offset)) <= 0)
            return;
    }
    futimens(copy, (struct timespec[]){status.st_atim, status.st_mtim});
    copying->size_bytes = (size_t)status.st_size;
    copying->copy_fd = file_take(&copy);
}

static void discard_copying(void *self)
{
    struct copying *copying = self;

    async_close(copying->fd);
    file_close_at(&copying->copy_fd);
    memory_free(copying);
}

static bool needs_copy(const struct found_file *file, struct root_mounts roots)
{
    return file->fd >= 0 && !file->is_copy && !file->downloaded &&
           !file_is_permanent(file_place_of(file->fd), roots);
}

bool file_copy_is_needed(const struct search *search, struct root_mounts roots)
{
    return needs_copy(&search->binary, roots) || needs_copy(&search->debug, roots) ||
           needs_copy(&search->shared, roots);
}

static bool replace(struct search *search, struct found_file *file, struct timed_calls *timed_calls,
                    size_t room_bytes)
{
    uint64_t device = file_place_of(file->fd).device;
    struct copying *copying = memory_new(struct copying);

    *copying =
        (struct copying){.fd = file_take(&file->fd), .copy_fd = -1, .room_bytes = room_bytes};
    if (!timed_calls_run(timed_calls, device, run_copying, discard_copying, copying))
        return false;
    file->fd = file_take(&copying->copy_fd);
    file->is_copy = true;
    search->copied_bytes += copying->size_bytes;
    discard_copying(copying);
    return file->fd >= 0;
}

bool file_copy_replace(struct search *search, struct root_mounts roots,
                       struct timed_calls *timed_calls, size_t room_bytes)
{
    struct found_file *files[] = {&search->binary, &search->debug, &search->shared};
    size_t limit_bytes = search->copied_bytes + room_bytes;
    bool has_all = true;

    for (size_t i = 0; i < COUNT_OF(files); i++) {
        if (needs_copy(files[i], roots))
            has_all &= replace(search, files[i], timed_calls,
                               has_all ? limit_bytes - search->copied_bytes : 0);
    }
    return has_all;
}
