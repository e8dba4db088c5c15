#include "process/throttling.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/table.h"
#include "base/text.h"

#define SUSPECT_AGAIN_NS (10 * NS_PER_S)

enum {
    MAX_WATCHED = 512,
    MAX_SUSPECTS = 256
};

struct watched {
    char *stat_path;
    uint64_t throttled_ns;
};

struct throttling {
    int proc_fd;
    const struct cgroups *cgroups;
    ARRAY(struct watched) watched;
    struct table suspects; /* the pids looked at lately */
    int64_t suspects_since_ns;
};

struct throttling *throttling_create(int proc_fd, const struct cgroups *cgroups)
{
    struct throttling *throttling = memory_new(struct throttling);

    *throttling =
        (struct throttling){.proc_fd = proc_fd, .cgroups = cgroups, .suspects = TABLE_OF(uint32_t)};
    return throttling;
}

void throttling_destroy(struct throttling *throttling)
{
    array_each (watched, &throttling->watched)
        memory_free(watched->stat_path);
    array_deinit(&throttling->watched);
    table_clear(&throttling->suspects);
    memory_free(throttling);
}

/* Returns false if the cgroup has gone, or has never had a quota. */
static bool read_stat(const char *path, uint64_t *throttled_ns)
{
    AUTO_FREE char *text = file_read_text(path, 64 * KIB);

    if (!text || !text_number_after(text, "nr_periods"))
        return false;
    *throttled_ns = text_number_after(text, "throttled_time")
                        ?: 1000 * text_number_after(text, "throttled_usec");
    return true;
}

static void watch(struct throttling *throttling, const char *folder)
{
    AUTO_FREE char *path = memory_format("%s/cpu.stat", folder);
    uint64_t throttled_ns;

    array_each (watched, &throttling->watched) {
        if (strcmp(watched->stat_path, path) == 0)
            return;
    }
    if (throttling->watched.count < MAX_WATCHED && read_stat(path, &throttled_ns))
        array_push(&throttling->watched, (struct watched){TAKE(path), throttled_ns});
}

void throttling_suspect(struct throttling *throttling, uint32_t pid, int64_t now_ns)
{
    if (now_ns > throttling->suspects_since_ns + SUSPECT_AGAIN_NS) {
        throttling->suspects_since_ns = now_ns;
        table_clear(&throttling->suspects);
    }
    if (throttling->suspects.count == MAX_SUSPECTS || table_find(&throttling->suspects, &pid))
        return;
    table_append(&throttling->suspects, &pid);

    AUTO_FREE char *path = memory_format("%u/cgroup", pid);
    AUTO_BUFFER struct buffer listing = {0};
    size_t mount_length = 0;
    AUTO_FREE char *folder =
        file_read_at(throttling->proc_fd, path, MIB, &listing)
            ? cgroups_cpu_folder(throttling->cgroups, buffer_string(&listing), &mount_length)
            : NULL;

    for (char *end = folder ? folder + strlen(folder) : NULL; end && end >= folder + mount_length;
         end = strrchr(folder, '/')) {
        *end = '\0';
        watch(throttling, folder);
    }
}

uint64_t throttling_take_ns(struct throttling *throttling)
{
    uint64_t total_ns = 0;
    size_t kept = 0;

    array_each (watched, &throttling->watched) {
        uint64_t before_ns = watched->throttled_ns;

        if (!read_stat(watched->stat_path, &watched->throttled_ns)) {
            memory_free(watched->stat_path);
            continue;
        }
        total_ns += watched->throttled_ns > before_ns ? watched->throttled_ns - before_ns : 0;
        throttling->watched.at[kept++] = *watched;
    }
    throttling->watched.count = kept;
    return total_ns;
}
