#include "process/opener.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/file.h"

static bool is_the_file(int fd, const struct region *region)
{
    struct stat status;
    struct statfs system;

    if (fd < 0 || fstat(fd, &status) < 0)
        return false;
    if (status.st_dev == region->device)
        return status.st_ino == region->inode;

    /* These two give stat another device than they give mappings, and overlayfs may put a layer's
     * number in the inode's high bits. */
    return (uint32_t)status.st_ino == (uint32_t)region->inode && fstatfs(fd, &system) == 0 &&
           (system.f_type == OVERLAYFS_SUPER_MAGIC || system.f_type == BTRFS_SUPER_MAGIC);
}

static int open_if_it_is(int root_fd, const char *path, const struct region *region)
{
    AUTO_CLOSE int fd = file_open_regular(root_fd, path);

    return is_the_file(fd, region) ? file_take(&fd) : -1;
}

static int open_root_of(int proc_fd, uint32_t id)
{
    char path[32];

    snprintf(path, sizeof path, "%u/root", id);
    return openat(proc_fd, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

int opener_open(int proc_fd, const struct proc_candidates *candidates, const struct region *region)
{
    char path[128];

    /* Through a thread: the process's own links go when its first thread does. */
    snprintf(path, sizeof path, "/proc/self/fd/%d/%u/map_files/%" PRIx64 "-%" PRIx64, proc_fd,
             candidates->ids[0], region->start, region->end);
    int fd = open_if_it_is(-1, path, region);

    if (fd < 0) {
        snprintf(path, sizeof path, "/proc/self/fd/%d/%u/exe", proc_fd, candidates->ids[0]);
        fd = open_if_it_is(-1, path, region);
    }
    for (size_t i = 0; fd < 0 && i < OPENER_CANDIDATES && candidates->ids[i]; i++) {
        AUTO_CLOSE int root_fd = open_root_of(proc_fd, candidates->ids[i]);

        if (root_fd >= 0)
            fd = open_if_it_is(root_fd, region->path, region);
    }
    return fd >= 0 ? fd : open_if_it_is(-1, region->path, region);
}
