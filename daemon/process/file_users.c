#include "process/file_users.h"

#include <inttypes.h>

#include "base/table.h"

struct checking {
    int proc_fd;
    held_files files;
};

static bool is_root_of(int proc_fd, uint32_t id, uint64_t mount)
{
    char path[32];

    snprintf(path, sizeof path, "%u/root", id);
    return file_place_at(proc_fd, path).mount == mount;
}

static bool leads_to(int proc_fd, const char *path, struct file_place wanted)
{
    struct file_place place = file_place_at(proc_fd, path);

    return place.mount == wanted.mount && place.inode == wanted.inode;
}

/* Without the capability for the first link, at least the program's own file is found. */
static bool is_mapped_by(int proc_fd, uint32_t id, const struct file_user *user,
                         struct file_place place)
{
    char mapping[64], program[32];

    snprintf(mapping, sizeof mapping, "%u/map_files/%" PRIx64 "-%" PRIx64, id, user->start,
             user->end);
    snprintf(program, sizeof program, "%u/exe", id);
    return leads_to(proc_fd, mapping, place) || leads_to(proc_fd, program, place);
}

static bool is_in_use(int proc_fd, const struct held_file *file, struct table *roots)
{
    struct file_place place = file->place;

    if (!place.is_deleted && table_find(roots, &place.mount))
        return true;
    for (size_t rank = 0; rank < OPENER_CANDIDATES; rank++) {
        for (const struct file_user *user = file->users; user < file->users + 2; user++) {
            uint32_t id = user->candidates.ids[rank];

            if (id && !place.is_deleted && is_root_of(proc_fd, id, place.mount)) {
                table_intern(roots, &place.mount);
                return true;
            }
            if (id && is_mapped_by(proc_fd, id, user, place))
                return true;
        }
    }
    return false;
}

static void run_checking(void *self)
{
    struct checking *checking = self;
    AUTO_TABLE struct table roots = TABLE_OF(uint64_t);

    array_each (file, &checking->files)
        file->is_in_use = file->place.mount && is_in_use(checking->proc_fd, file, &roots);
}

static void discard_checking(void *self)
{
    array_deinit(&((struct checking *)self)->files);
    memory_free(self);
}

void file_users_check(int proc_fd, struct timed_calls *timed_calls, held_files *files)
{
    if (!files->count)
        return;

    struct checking *checking = memory_new(struct checking);
    size_t size_bytes = files->count * sizeof *files->at;

    *checking = (struct checking){proc_fd, {memory_copy(files->at, size_bytes), files->count}};
    if (!timed_calls_run(timed_calls, procfs_resource(0), run_checking, discard_checking, checking))
        return;
    memcpy(files->at, checking->files.at, size_bytes);
    discard_checking(checking);
}
