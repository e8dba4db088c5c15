#include "store/db_files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"

#define REPAIRED ".repaired"
#define DAMAGED ".damaged"

static const char *const suffixes[DB_FILE_COUNT] = {"", "-wal", "-shm"};

/* `copy` is "" for the database itself. */
static char *path_of(const char *path, const char *copy, enum db_file file)
{
    return memory_format("%s%s%s", path, copy, suffixes[file]);
}

/* Zeros if there is no such file. */
static struct stat status_of(const char *path, const char *copy, enum db_file file)
{
    AUTO_FREE char *whole = path_of(path, copy, file);
    struct stat status;

    return stat(whole, &status) == 0 ? status : (struct stat){0};
}

static void remove_from(const char *path, const char *copy, enum db_file first)
{
    for (enum db_file file = first; file < DB_FILE_COUNT; file++) {
        AUTO_FREE char *whole = path_of(path, copy, file);

        unlink(whole);
    }
}

static struct error *move(const char *path, const char *from, const char *to, enum db_file file)
{
    AUTO_FREE char *old_path = path_of(path, from, file);
    AUTO_FREE char *new_path = path_of(path, to, file);

    return rename(old_path, new_path) < 0 && errno != ENOENT
               ? error_from_errno("cannot rename %s", old_path)
               : NULL;
}

/* Each step can be repeated, so a kill at any point leaves it for the next start. */
static struct error *finish_replacing(const char *path)
{
    if (!status_of(path, REPAIRED, DB_FILE_MAIN).st_ino)
        return NULL;
    TRY(move(path, "", DAMAGED, DB_FILE_MAIN));
    TRY(move(path, "", DAMAGED, DB_FILE_WAL));
    remove_from(path, "", DB_FILE_WAL);
    return move(path, REPAIRED, "", DB_FILE_MAIN);
}

static bool has_lock(const struct db_files *files)
{
    return files->lock_fd >= 0 && !file_place_of(files->lock_fd).is_deleted;
}

static struct error *lock_folder(struct db_files *files)
{
    AUTO_FREE char *folder = file_folder_of(files->path);
    AUTO_FREE char *lock_path = memory_format("%s/profd.lock", folder);

    db_files_release(files);
    TRY(file_make_folder(folder, 0700));

    struct error *error = file_lock(lock_path, &files->lock_fd);
    if (!error || error->code != ERROR_INVALID)
        return error;
    error_destroy(error);
    return error_create(
        ERROR_INVALID, "another profd is already running in %s (stop it, or set another state-dir)",
        folder);
}

struct error *db_files_claim(struct db_files *files)
{
    if (!has_lock(files))
        TRY(lock_folder(files));
    remove_from(files->path, DB_FILES_UNFINISHED, DB_FILE_MAIN);
    return finish_replacing(files->path);
}

void db_files_release(struct db_files *files)
{
    file_close_at(&files->lock_fd);
}

struct error *db_files_note_open(struct db_files *files)
{
    for (enum db_file file = 0; file < DB_FILE_COUNT; file++) {
        files->inodes[file] = status_of(files->path, "", file).st_ino;
        /* SQLite shares a WAL's index, even a deleted one, until its last connection closes. */
        if (!files->inodes[file])
            return error_create(ERROR_UNAVAILABLE, "its file %s%s has been deleted",
                                file_name_of(files->path), suffixes[file]);
    }
    return NULL;
}

enum db_files_state db_files_check(const struct db_files *files)
{
    uint64_t inode = status_of(files->path, "", DB_FILE_MAIN).st_ino;

    if (inode != files->inodes[DB_FILE_MAIN])
        return inode ? DB_FILES_REPLACED : DB_FILES_DELETED;
    for (enum db_file file = DB_FILE_WAL; file < DB_FILE_COUNT; file++) {
        if (status_of(files->path, "", file).st_ino != files->inodes[file])
            return DB_FILES_LACK_WAL;
    }
    return has_lock(files) ? DB_FILES_IN_PLACE : DB_FILES_LACK_WAL;
}

void db_files_remove_wal(const struct db_files *files)
{
    remove_from(files->path, "", DB_FILE_WAL);
}

struct error *db_files_replace(const struct db_files *files)
{
    AUTO_FREE char *copy = path_of(files->path, DB_FILES_UNFINISHED, DB_FILE_MAIN);
    AUTO_CLOSE int fd = open(copy, O_RDONLY | O_CLOEXEC);

    if (fd < 0 || fsync(fd) < 0)
        return error_from_errno("cannot write %s", copy);
    file_close_at(&fd);
    TRY(move(files->path, DB_FILES_UNFINISHED, REPAIRED, DB_FILE_MAIN));
    return finish_replacing(files->path);
}

void db_files_remove_damaged(const struct db_files *files, int64_t before_s, uint64_t max_bytes)
{
    struct stat status = status_of(files->path, DAMAGED, DB_FILE_MAIN);

    if (status.st_ino && (status.st_ctime < before_s || (uint64_t)status.st_size >= max_bytes))
        remove_from(files->path, DAMAGED, DB_FILE_MAIN);
}

char *db_files_find_damaged(const char *path)
{
    return status_of(path, DAMAGED, DB_FILE_MAIN).st_ino ? path_of(path, DAMAGED, DB_FILE_MAIN)
                                                         : NULL;
}

uint64_t db_files_size_bytes(const char *path, enum db_file file)
{
    return (uint64_t)status_of(path, "", file).st_size;
}

uint64_t db_files_free_bytes(const struct db_files *files)
{
    struct statvfs disk;

    return statvfs(files->path, &disk) == 0 ? disk.f_bavail * disk.f_frsize : UINT64_MAX;
}
