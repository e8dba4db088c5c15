/* The input is the texts of the kernel's files that are listed below, with a NUL after each. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "capture/perf/cpus.h"
#include "capture/proc/proc_thread.h"
#include "fuzz.h"
#include "process/cgroups.h"
#include "process/procfs.h"
#include "protocol/cgroup_path.h"
#include "protocol/container_names.h"
#include "symbol/kallsyms.h"
#include "unit/unit.h"

/* No process can have this number, so no process's memory is read. */
#define PID 5000000
#define PROCESS "5000000/"

static struct file {
    const char *path, *seed;
    int fd;
} files[] = {
    {PROCESS "stat", "7 (a) R (b) S 1 7 7 0 -1 4194560 4 5 6 7 8 9 10 11 20 0 1 0 7700 12 13 14 15 "
                     "16 140725000000000 0 0\n"},
    {PROCESS "status",
     "Name:\ta\nUid:\t1000\t1000\t1000\t1000\nNSpid:\t7\t1\nvoluntary_ctxt_switches:\t12\n"},
    {PROCESS "stack", "[<0>] pipe_read+0x10/0x40\n[<0>] vfs_read+0x2a/0x300\n"},
    {PROCESS "wchan", "pipe_read"},
    {PROCESS "syscall", "0 0x3 0x7ffd10 0x100 0x0 0x0 0x0 0x7ffd179e3000 0x7f0000001234\n"},
    {PROCESS "maps", "1000-2000 r--p 00000000 08:01 12   /bin/x\n"
                     "2000-3000 r-xp 00001000 103:1f 12  /opt/a b (deleted)\n"},
    {"sys/kernel/random/boot_id", "f1234567-89ab-4def-8123-456789abcdef\n"},
    {"modules", "xfs 4096 1 - Live 0xc000\n"},
    {"kallsyms", "8000 T _stext\n8010 t __pfx_a\n8020 T a\n8020 T b\n9000 T _etext\n9100 D c\n"
                 "c000 t xfs_read\t[xfs]\ne000 t bpf_prog_1\t[bpf]\n"},
    {"cgroup", "1:name=systemd:/lxc.payload.c1/a.scope\n"
               "0::/system.slice/docker-0123456789abcdef0123456789abcdef0123456789abcdef"
               "0123456789abcdef.scope\n"},
    {"online", "0,2-3,8\n"},
};

static int proc_fd;
static struct syscalls syscalls;
static struct cgroups *cgroups;

static void prepare(void)
{
    each_case(file, files)
    {
        AUTO_FREE char *path = memory_format("proc/%s", file->path);

        file->fd = -1;
        fuzz_fill_file(&file->fd, cursor_over("", 0));

        AUTO_FREE char *target = memory_format("/proc/self/fd/%d", file->fd);
        scratch_write_text(path, "");
        assert_that(unlink(path) == 0 && symlink(target, path) == 0, "cannot link %s", path);
    }
    assert_ok(file_make_folder("proc/" PROCESS "task", 0700));
    assert(symlink("..", "proc/" PROCESS "task/5000000") == 0 || errno == EEXIST);
    proc_fd = open("proc", O_PATH | O_CLOEXEC);
    syscalls_init(&syscalls);
    cgroups = cgroups_create();
}

static bool read_thread(void)
{
    CLEANUP(proc_thread_deinit) struct proc_thread thread = {0};
    const struct proc_thread_id id = {proc_fd, PID, PID};
    struct thread_event event = {0};

    if (!proc_thread_read_state(&thread, id, &event) ||
        !proc_thread_read_wait(&thread, id, &syscalls, &event))
        return false;
    fuzz_read_string(event.seen.thread);
    fuzz_read_string(event.seen.kernel_names);
    fuzz_read_string(event.target);
    return event.syscall;
}

static bool read_maps(void)
{
    AUTO_BUFFER struct buffer text = {0};
    struct region region;
    bool found = false;

    procfs_read_maps(proc_fd, PID, &text);
    for (char *rest = buffer_string(&text); procfs_next_region(&rest, &region); found = true) {
        assert(region.start < region.end);
        fuzz_read_string(region.path);
    }
    return found;
}

static bool read_symbols(void)
{
    static const uint64_t addresses[] = {0, 0x8024, 0xc010, 0xe010, UINT64_MAX};
    struct kallsyms *kallsyms = kallsyms_create(proc_fd);
    unsigned named = 0;

    each_case(address, addresses)
    {
        struct kernel_name name = kallsyms_find(kallsyms, *address);

        fuzz_read_string(name.function);
        fuzz_read_string(name.module);
        named += name.function != NULL;
    }
    kallsyms_destroy(kallsyms);
    return named == 3;
}

static bool read_cgroup(void)
{
    AUTO_FREE char *listing = file_read_text("proc/cgroup", MIB);
    AUTO_FREE char *label = cgroups_label(cgroups, listing);
    AUTO_FREE char *unit = cgroup_path_unit(label);

    /* Which line gives the label depends on the machine's mounts. */
    AUTO_FREE char *container = cgroup_path_container(listing);
    assert(!container || strstr(listing, container));

    AUTO_FREE char *workload = container_workload_of(listing, "host");
    assert(text_starts_with(listing, workload));
    container_is_image(listing, workload);
    container_is_image(workload, listing);
    return container;
}

static bool read_cpus(void)
{
    AUTO_FREE char *text = file_read_text("proc/online", MIB);
    AUTO_ARRAY cpu_list cpus = {0};

    return cpus_parse(text, &cpus);
}

static bool run(struct cursor input)
{
    each_case(file, files)
    {
        const char *text = cursor_string(&input);

        fuzz_fill_file(&file->fd, cursor_over(text, strlen(text)));
    }

    const bool read[] = {read_thread(), read_maps(), read_symbols(),
                         read_cgroup(), read_cpus(), procfs_boot(proc_fd)};
    return !memchr(read, false, sizeof read);
}

static void sow(void)
{
    AUTO_BUFFER struct buffer seed = {0};

    each_case(file, files) buffer_put_string(&seed, file->seed);
    fuzz_sow(seed.at, seed.count);
}

FUZZ_TARGET(proc, run, sow, prepare)
