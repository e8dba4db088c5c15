#include "faults.h"

#include <signal.h>
#include <sqlite3.h>
#include <stdatomic.h>

#include "unit.h"

/* SQLite's hooks take no context. */
static struct {
    atomic_bool armed;
    enum fault fault;
    bool lasting;
    atomic_long spared;

    sqlite3_mem_methods real_memory;
    sqlite3_vfs *real_vfs, vfs;
    sqlite3_io_methods io[2]; /* for journals and for the database */
    int (*real_write)(sqlite3_file *, const void *, int, sqlite3_int64);
} faults;

static bool strikes(enum fault fault)
{
    if (!faults.armed || faults.fault != fault)
        return false;
    long spared = faults.spared--;
    return spared == 0 || (spared < 0 && faults.lasting);
}

static void *allocate(int size_bytes)
{
    return strikes(FAULT_ALLOCATION) ? NULL : faults.real_memory.xMalloc(size_bytes);
}

static void *reallocate(void *old, int size_bytes)
{
    return strikes(FAULT_ALLOCATION) ? NULL : faults.real_memory.xRealloc(old, size_bytes);
}

/* As on a disk that fills up, a failed write leaves its first half behind. */
static int write_file(sqlite3_file *file, const void *bytes, int size_bytes, sqlite3_int64 offset)
{
    bool is_fatal = strikes(FAULT_KILL);

    if (!is_fatal && !strikes(FAULT_WRITE))
        return faults.real_write(file, bytes, size_bytes, offset);
    faults.real_write(file, bytes, size_bytes / 2, offset);
    if (is_fatal)
        raise(SIGKILL);
    return SQLITE_FULL;
}

static int skip_sync(sqlite3_file *file, int flags)
{
    return SQLITE_OK;
}

static int open_file(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags,
                     int *granted)
{
    int result = faults.real_vfs->xOpen(faults.real_vfs, name, file, flags, granted);
    if (result != SQLITE_OK)
        return result;
    sqlite3_io_methods *io = &faults.io[(flags & SQLITE_OPEN_MAIN_DB) != 0];
    if (!io->xWrite) {
        *io = *file->pMethods;
        faults.real_write = io->xWrite;
        io->xWrite = write_file;
        io->xSync = skip_sync;
    }
    file->pMethods = io;
    return SQLITE_OK;
}

int faults_set_up(void **state)
{
    assert_int_equal(sqlite3_initialize(), SQLITE_OK);
    assert_int_equal(sqlite3_shutdown(), SQLITE_OK);
    assert_int_equal(sqlite3_config(SQLITE_CONFIG_GETMALLOC, &faults.real_memory), SQLITE_OK);
    sqlite3_mem_methods memory = faults.real_memory;
    memory.xMalloc = allocate;
    memory.xRealloc = reallocate;
    assert_int_equal(sqlite3_config(SQLITE_CONFIG_MALLOC, &memory), SQLITE_OK);

    faults.real_vfs = sqlite3_vfs_find(NULL);
    faults.vfs = *faults.real_vfs;
    faults.vfs.zName = "faulty";
    faults.vfs.xOpen = open_file;
    assert_int_equal(sqlite3_vfs_register(&faults.vfs, true), SQLITE_OK);
    return scratch_enter(state);
}

int faults_tear_down(void **state)
{
    faults_disarm();
    sqlite3_vfs_unregister(&faults.vfs);
    sqlite3_shutdown();
    sqlite3_config(SQLITE_CONFIG_MALLOC, &faults.real_memory);
    return scratch_leave(state);
}

void faults_arm(enum fault fault, long spared, bool lasting)
{
    faults.fault = fault;
    faults.lasting = lasting;
    faults.spared = spared;
    faults.armed = true;
}

bool faults_disarm(void)
{
    faults.armed = false;
    return faults.spared < 0;
}
