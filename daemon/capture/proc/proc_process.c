#include "capture/proc/proc_process.h"

#include <sys/stat.h>

#include "base/file.h"

struct reading {
    int proc_fd;
    uint32_t pid, tid;
    struct proc_process process;
    bool ok;
};

struct path {
    char text[32];
};

static struct path path_of(uint32_t id, const char *file)
{
    struct path path;

    snprintf(path.text, sizeof path.text, "%u/%s", id, file);
    return path;
}

bool proc_process_owner(int proc_fd, uint32_t id, uint32_t *uid)
{
    struct stat file;

    if (fstatat(proc_fd, path_of(id, "stat").text, &file, 0) < 0)
        return false;
    *uid = file.st_uid;
    return true;
}

bool proc_process_user(uint32_t owner, const char *status, struct proc_user *user)
{
    char *uids = strstr(status, "\nUid:");

    if (!uids)
        return false;

    uint64_t real_uid = strtoull(uids + strlen("\nUid:"), &uids, 10);
    user->uid = (uint32_t)strtoull(uids, NULL, 10);
    user->privileged = real_uid != user->uid || owner != user->uid;
    return true;
}

static void run_reading(void *argument)
{
    struct reading *read = argument;
    struct proc_process *process = &read->process;
    AUTO_BUFFER struct buffer status = {0};
    struct proc_stat thread;

    read->ok =
        proc_stat_read(read->proc_fd, path_of(read->pid, "stat").text, &process->stat) &&
        proc_process_owner(read->proc_fd, read->tid, &process->owner) &&
        file_read_at(read->proc_fd, path_of(read->tid, "cgroup").text, MIB, &process->cgroups) &&
        file_read_at(read->proc_fd, path_of(read->tid, "status").text, MIB, &status) &&
        proc_process_user(process->owner, buffer_string(&status), &process->user);
    process->is_leaving =
        !process->stat.is_kernel_thread && !strstr(buffer_string(&status), "\nVmSize:");

    /* A first thread that has exited no longer knows it. */
    if (!process->stat.initial_sp && read->tid != read->pid &&
        proc_stat_read(read->proc_fd, path_of(read->tid, "stat").text, &thread))
        process->stat.initial_sp = thread.initial_sp;
}

static void discard_reading(void *argument)
{
    buffer_deinit(&((struct reading *)argument)->process.cgroups);
    memory_free(argument);
}

bool proc_process_read(int proc_fd, struct timed_calls *timed_calls, uint32_t pid, uint32_t tid,
                       struct proc_process *process)
{
    struct reading *read = memory_new(struct reading);

    *read = (struct reading){.proc_fd = proc_fd, .pid = pid, .tid = tid};
    if (!timed_calls_run(timed_calls, pid, run_reading, discard_reading, read))
        return false;

    bool ok = read->ok;
    if (ok) {
        *process = read->process;
        read->process.cgroups = (struct buffer){0};
    }
    discard_reading(read);
    return ok;
}
