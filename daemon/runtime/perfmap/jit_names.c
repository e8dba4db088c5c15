#include "runtime/perfmap/jit_names.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/proc_stat.h"
#include "process/peek.h"

#define MAX_MAP_BYTES (64 * MIB)
#define MAX_DUMP_BYTES (1024 * MIB)
#define MAX_HELD_BYTES (32 * MIB)
#define ROUND_BYTES (8 * MIB)
#define CHUNK_BYTES (256 * KIB)

/* Files are stamped by a clock that moves only with the scheduler's tick. */
#define FILE_CLOCK_LAG_NS (10 * NS_PER_MS)

/* Code that ran so shortly before its process wrote a map and exited is taken to be the map's. */
#define LAST_WORDS_NS (10 * NS_PER_S)

enum {
    MAX_UNNAMED = 16384
};

void jit_names_release(void *self)
{
    struct jit_names *names = self;

    if (atomic_exchange(&names->is_shared, false))
        return;
    for (uint32_t i = 0; i < names->unnamed_addresses.count; i++)
        memory_free(((struct jit_unnamed *)table_at(&names->unnamed_addresses, i))->name);
    table_clear(&names->unnamed_addresses);
    jit_map_deinit(&names->map);

    file_close_at(&names->proc_fd);
    memory_free(names->dump_path);
    memory_free(names);
}

static void find_own_pid(struct jit_names *names)
{
    AUTO_FREE char *path = memory_format("%u/status", names->pid);
    AUTO_BUFFER struct buffer status = {0};

    file_read_at(names->proc_fd, path, 64 * KIB, &status);
    names->own_pid = proc_status_inner_id(buffer_string(&status));
}

/* Once the process has gone, only the host's folders are left, which it may have shared. */
static int open_map(struct jit_names *names)
{
    AUTO_FREE char *root = memory_format("%u/root", names->pid);
    AUTO_CLOSE int root_fd = openat(names->proc_fd, root, O_PATH | O_DIRECTORY | O_CLOEXEC);

    if (!names->own_pid)
        find_own_pid(names);
    names->has_exited = root_fd < 0;
    if (names->has_exited && names->own_pid && names->own_pid != names->pid)
        return -1;

    AUTO_FREE char *usual = memory_format("/tmp/perf-%u.map", names->own_pid ?: names->pid);
    return file_open_regular(root_fd, names->dump_path ?: usual);
}

/* Of the file and of the end of what has been read, by which one that was written anew is noticed.
 */
static uint64_t mark_of(int fd, const struct stat *status, uint64_t read_bytes)
{
    uint8_t tail[256];
    size_t size_bytes = MIN(read_bytes, sizeof tail);
    ssize_t got = pread(fd, tail, size_bytes, (off_t)(read_bytes - size_bytes));

    return XXH3_64bits_withSeed(tail, (size_t)MAX(got, 0), status->st_ino);
}

static void forget_map(struct jit_names *names)
{
    jit_map_deinit(&names->map);

    names->read_bytes = 0;
}

static void read_more(struct jit_names *names, int fd, uint64_t size_bytes)
{
    AUTO_FREE uint8_t *chunk = memory_resize(NULL, CHUNK_BYTES, 1);
    uint64_t limit = MIN(size_bytes, names->read_bytes + ROUND_BYTES), taken = 1;

    for (; taken && names->read_bytes < limit; names->read_bytes += taken) {
        ssize_t got = pread(fd, chunk, CHUNK_BYTES, (off_t)names->read_bytes);
        struct cursor input = cursor_over(chunk, (size_t)MAX(got, 0));

        taken = names->dump_path ? jit_map_add_records(&names->map, input, names->read_bytes == 0)
                                 : jit_map_add_lines(&names->map, input);
    }
    names->is_behind = taken && names->read_bytes < size_bytes;
    jit_map_settle(&names->map, names->written_ns);
}

/* Returns whether the map has changed. Anybody can write to /tmp, and pids come again, so a file
 * counts only if it is the user's and was written in the process's lifetime. */
static bool read_map(struct jit_names *names)
{
    AUTO_CLOSE int fd = open_map(names);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0 || status.st_uid != names->uid || names->is_refused)
        return false;

    int64_t written_ns = status.st_mtim.tv_sec * NS_PER_S + status.st_mtim.tv_nsec -
                         names->wall_offset_ns + FILE_CLOCK_LAG_NS;
    uint64_t size_bytes = (uint64_t)status.st_size, before_bytes = names->read_bytes;
    bool is_newer = llabs(written_ns - names->written_ns) > NS_PER_MS;
    if (written_ns < names->start_ns || (!is_newer && size_bytes == before_bytes))
        return false;
    if (mark_of(fd, &status, before_bytes) != names->file_mark)
        forget_map(names);
    names->written_ns = written_ns;
    read_more(names, fd, size_bytes);
    names->file_mark = mark_of(fd, &status, names->read_bytes);

    /* Its later entries might take back any of the earlier ones. */
    names->is_refused = size_bytes > (names->dump_path ? MAX_DUMP_BYTES : MAX_MAP_BYTES) ||
                        jit_map_size_bytes(&names->map) > MAX_HELD_BYTES;
    if (names->is_refused)
        forget_map(names);
    return true;
}

static void adopt(struct jit_names *names, struct jit_unnamed *unnamed, bool has_changed)
{
    const struct jit_entry *entry = has_changed ? jit_map_find(&names->map, unnamed->key) : NULL;
    struct jit_fingerprint now;

    if (unnamed->is_settled || (unnamed->has_fingerprint && !entry))
        return;

    bool is_there = peek(names->pid, unnamed->key - JIT_FINGERPRINT_BYTES / 2, &now, sizeof now) ||
                    peek(names->pid, unnamed->key, &now, sizeof now);
    bool is_same = is_there ? unnamed->has_fingerprint &&
                                  jit_fingerprint_resembles(&now, &unnamed->fingerprint)
                            : names->written_ns - unnamed->seen_ns < LAST_WORDS_NS;
    unnamed->is_settled = entry && (unnamed->has_fingerprint || !is_there);
    if (unnamed->is_settled && is_same && entry->since_ns <= unnamed->seen_ns) {
        unnamed->name = memory_copy_string(jit_map_name(&names->map, entry));
        names->has_late_names = true;
    }
    unnamed->fingerprint = now;
    unnamed->has_fingerprint = true;
}

void jit_names_refresh(void *self)
{
    struct jit_names *names = self;
    bool has_changed = read_map(names);

    has_changed &= !names->is_behind;
    for (uint32_t i = 0;
         (has_changed || names->has_new_unnamed) && i < names->unnamed_addresses.count; i++) {
        adopt(names, table_at(&names->unnamed_addresses, i), false);
        adopt(names, table_at(&names->unnamed_addresses, i), has_changed);
    }
    names->has_new_unnamed = false;
}

const char *jit_names_find(struct jit_names *names, uint64_t address, int64_t time_ns)
{
    const struct jit_entry *entry = names->is_behind ? NULL : jit_map_find(&names->map, address);

    if (entry && entry->since_ns <= time_ns)
        return jit_map_name(&names->map, entry);

    struct jit_unnamed *unnamed = names->unnamed_addresses.count < MAX_UNNAMED
                                      ? table_ensure(&names->unnamed_addresses, &address)
                                      : table_find(&names->unnamed_addresses, &address);
    if (!unnamed)
        return NULL;
    /* One name must do for all of an address's samples, and this one ran other code. */
    if (entry || unnamed->name) {
        names->has_late_names |= unnamed->name != NULL;
        memory_free(TAKE(unnamed->name));
        unnamed->is_settled = true;
    }
    unnamed->seen_ns = time_ns;
    names->has_new_unnamed |= !unnamed->has_fingerprint;
    return NULL;
}
