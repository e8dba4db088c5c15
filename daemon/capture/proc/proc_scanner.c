/* The scanner by /proc. One read of a thread's schedstat, which stays open, tells whether the
 * thread needs a closer look. */
#include <dirent.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/map.h"
#include "capture/proc/proc_process.h"
#include "capture/proc/proc_thread.h"
#include "capture/threads/draw_plan.h"
#include "capture/threads/scanner.h"

struct schedule {
    uint64_t run_ns, delay_ns, switches;
};

/* A process or a thread, as of the last scan that saw it. */
struct known {
    uint64_t scan;

    bool descends; /* from a pid in scope */
    bool reported;
    uint64_t maps_hash;

    int schedstat_fd;
    struct schedule schedule;
    uint64_t sleeps;
    bool asleep;
    struct lock_state lock; /* its owner may change meanwhile */
};

struct proc_scanner {
    struct thread_scanner base;
    struct proc_scanner_options options;
    struct syscalls syscalls;
    struct map processes, threads;
    size_t spare_fds;
    uint64_t scan;

    struct draw_plan plan;
    struct draws draws;

    struct event_sink sink;
    id_list still;
    struct proc_thread thread;
};

/* What the threads of one process have in common, read when the first of them needs it. */
struct process_view {
    uint32_t pid;
    struct known *known;
    bool is_read;
    struct proc_stat stat;
    char *cgroup;
};

static struct known *find_or_add(struct map *map, uint32_t id)
{
    struct known *known = map_get(map, id);

    if (!known) {
        known = memory_new(struct known);
        known->schedstat_fd = -1;
        map_put(map, id, known);
    }
    return known;
}

static char *read_process_file(const struct proc_scanner *self, uint32_t id, const char *file,
                               size_t max_bytes)
{
    AUTO_FREE char *path = memory_format("%u/%s", id, file);
    AUTO_BUFFER struct buffer text = {0};

    if (!file_read_at(self->options.proc_fd, path, max_bytes, &text))
        text.count = 0;
    return buffer_take_string(&text);
}

static bool read_process_stat(const struct proc_scanner *self, uint32_t pid, struct proc_stat *stat)
{
    AUTO_FREE char *path = memory_format("%u/stat", pid);

    return proc_stat_read(self->options.proc_fd, path, stat);
}

/* Settled when a process is first seen, so that it stays in scope when its parent exits. */
static struct known *find_or_add_process(struct proc_scanner *self, uint32_t pid)
{
    struct known *known = find_or_add(&self->processes, pid);
    struct proc_stat stat;

    if (known->scan == 0) {
        known->scan = self->scan;
        for (size_t i = 0; i < self->options.pid_count; i++)
            known->descends |= self->scan == 1 && self->options.pids[i] == pid;
        if (!known->descends && self->options.pid_count && read_process_stat(self, pid, &stat) &&
            stat.parent_pid)
            known->descends = find_or_add_process(self, stat.parent_pid)->descends;
    }
    known->scan = self->scan;
    return known;
}

static bool is_in_scope(const struct proc_scanner *self, uint32_t pid, const struct known *known)
{
    const struct proc_scanner_options *options = &self->options;
    uint32_t owner;

    if (options->scoped && !known->descends) {
        AUTO_FREE char *listing =
            options->cgroups.admits ? read_process_file(self, pid, "cgroup", MIB) : NULL;

        if (!listing || !options->cgroups.admits(options->cgroups.context, listing))
            return false;
    }
    return !options->own_only ||
           (proc_process_owner(options->proc_fd, pid, &owner) && owner == geteuid());
}

static bool read_schedule(struct proc_scanner *self, struct proc_thread_id id, struct known *known,
                          struct schedule *schedule)
{
    AUTO_CLOSE int passing_fd = -1;
    char text[96], *rest;

    if (known->schedstat_fd < 0) {
        snprintf(text, sizeof text, "%u/task/%u/schedstat", id.pid, id.tid);
        passing_fd = openat(id.proc_fd, text, O_RDONLY | O_CLOEXEC);
        if (passing_fd >= 0 && self->spare_fds > 0) {
            self->spare_fds--;
            known->schedstat_fd = file_take(&passing_fd);
        }
    }

    ssize_t length =
        pread(passing_fd >= 0 ? passing_fd : known->schedstat_fd, text, sizeof text - 1, 0);
    if (length <= 0)
        return false;
    text[length] = '\0';
    schedule->run_ns = strtoull(text, &rest, 10);
    schedule->delay_ns = strtoull(rest, &rest, 10);
    schedule->switches = strtoull(rest, &rest, 10);
    return true;
}

static bool read_process(struct proc_scanner *self, struct process_view *process, uint32_t tid)
{
    if (process->is_read)
        return true;
    if (!read_process_stat(self, process->pid, &process->stat))
        return false;

    AUTO_FREE char *listing = read_process_file(self, tid, "cgroup", MIB);
    process->cgroup = self->options.cgroups.label(self->options.cgroups.context, listing);
    process->is_read = process->known->reported = true;
    if (!self->options.reports_processes)
        return true;

    AUTO_FREE char *maps = read_process_file(self, tid, "maps", 64 * MIB);
    uint64_t hash = hash_text(maps, 0);
    if (*maps && hash != process->known->maps_hash)
        self->sink.handle(self->sink.context, &(struct event){.type = EVENT_MAPS,
                                                              .time_ns = clock_monotonic_ns(),
                                                              .pid = process->pid,
                                                              .maps = maps});
    process->known->maps_hash = hash;
    return true;
}

/* Reading a wait takes several files, and counts only if the thread stays put meanwhile. Short
 * waits would seldom be seen, so a thread that is known to sleep gets a few tries. */
static void catch_asleep(struct proc_scanner *self, struct proc_thread_id id, struct known *known,
                         bool sleeps, struct thread_event *thread)
{
    enum {
        TRIES = 6
    };
    struct thread_event running = *thread;
    struct schedule after;

    running.state = 'R';
    for (int tries = sleeps || thread->state != 'R' ? TRIES : 0;
         tries > 0 && read_schedule(self, id, known, &known->schedule); tries--) {
        if (proc_thread_read_wait(&self->thread, id, &self->syscalls, thread) &&
            read_schedule(self, id, known, &after) && after.switches == known->schedule.switches)
            return;
        *thread = running;
    }
    *thread = running;
}

static void list_still(struct proc_scanner *self, uint32_t tid, struct known *known)
{
    uint32_t owner = known->lock.owner;

    known->scan = self->scan;
    array_push(&self->still, tid);
    if (known->lock.source)
        known->lock = proc_thread_read_lock(tid, known->lock.owner_word);
    if (known->lock.owner != owner)
        self->sink.handle(self->sink.context, &(struct event){.type = EVENT_LOCK,
                                                              .time_ns = clock_monotonic_ns(),
                                                              .lock = {tid, known->lock}});
}

static void visit_thread(struct proc_scanner *self, struct process_view *process, uint32_t tid)
{
    struct proc_thread_id id = {self->options.proc_fd, process->pid, tid};
    struct known *known = find_or_add(&self->threads, tid);
    struct schedule before;

    if (!read_schedule(self, id, known, &before))
        return;
    bool is_unmoved = memcmp(&before, &known->schedule, sizeof before) == 0;
    if (known->asleep && is_unmoved) {
        list_still(self, tid, known);
        return;
    }
    known->schedule = before;
    known->asleep = false;

    uint32_t group = DRAW_GROUP(process->pid, is_unmoved);
    int outcome = draws_choose(&self->draws, group);
    if (outcome == DRAW_SKIPPED) {
        known->scan = self->scan;
        return;
    }
    draw_plan_count(&self->plan, group);

    struct event event = {
        .type = EVENT_THREAD, .pid = process->pid, .thread = {.iowait = IOWAIT_UNKNOWN}};
    struct thread_event *thread = &event.thread;
    if (!read_process(self, process, tid) || !proc_thread_read_state(&self->thread, id, thread))
        return;
    thread->seen.comm = process->stat.comm;
    thread->seen.start_ns = process->stat.start_ns;
    thread->seen.cgroup_path = process->cgroup;
    catch_asleep(self, id, known, thread->sleeps != known->sleeps, thread);
    known->sleeps = thread->sleeps;
    known->scan = self->scan;
    thread->run_ns = known->schedule.run_ns;
    thread->delay_ns = known->schedule.delay_ns;
    thread->switches = known->schedule.switches;
    known->asleep = thread->state != 'R';
    known->lock = thread->lock;
    thread->pid_namespace = process->pid; /* so only its own threads can be owners */
    thread->drawn = drawn_of(group, outcome);
    event.time_ns = clock_monotonic_ns();
    self->sink.handle(self->sink.context, &event);
}

static void visit_process(struct proc_scanner *self, uint32_t pid)
{
    struct process_view process = {.pid = pid, .known = find_or_add_process(self, pid)};
    AUTO_ARRAY id_list tids = {0};
    char path[32];

    if (!is_in_scope(self, pid, process.known))
        return;
    snprintf(path, sizeof path, "%u/task", pid);
    file_list_numbers(self->options.proc_fd, path, &tids);
    array_each (tid, &tids)
        visit_thread(self, &process, *tid);
    memory_free(process.cgroup);
}

/* Forgets all that a scan has not seen. */
static void forget(struct proc_scanner *self, struct map *map, uint64_t scan)
{
    AUTO_ARRAY id_list gone = {0};

    map_each (entry, map) {
        if (((struct known *)entry->value)->scan != scan)
            array_push(&gone, (uint32_t)entry->key);
    }
    array_each (id, &gone) {
        AUTO_FREE struct known *known = map_remove(map, *id);

        self->spare_fds += known->schedstat_fd >= 0;
        file_close_at(&known->schedstat_fd);
        if (known->reported && self->options.reports_processes && scan == self->scan)
            self->sink.handle(
                self->sink.context,
                &(struct event){.type = EVENT_EXIT, .time_ns = clock_monotonic_ns(), .pid = *id});
    }
}

static struct error *take(struct thread_scanner *scanner, struct event_sink sink)
{
    struct proc_scanner *self = (struct proc_scanner *)scanner;
    AUTO_ARRAY id_list pids = {0};

    file_list_numbers(self->options.proc_fd, ".", &pids);
    if (!pids.count)
        return error_from_errno("cannot list /proc");
    self->scan++;
    self->sink = sink;
    self->still.count = 0;
    draw_plan_begin(&self->plan, scanner, &self->draws);
    array_each (pid, &pids)
        visit_process(self, *pid);
    sink.handle(sink.context, &(struct event){.type = EVENT_STILL,
                                              .time_ns = clock_monotonic_ns(),
                                              .still = {self->still.at, self->still.count}});
    draw_plan_end(&self->plan, scanner, &self->draws, sink);
    forget(self, &self->threads, self->scan);
    forget(self, &self->processes, self->scan);
    return NULL;
}

static void destroy(struct thread_scanner *scanner)
{
    struct proc_scanner *self = (struct proc_scanner *)scanner;

    forget(self, &self->threads, UINT64_MAX);
    forget(self, &self->processes, UINT64_MAX);
    map_deinit(&self->threads);
    map_deinit(&self->processes);
    array_deinit(&self->still);
    draw_plan_deinit(&self->plan);
    proc_thread_deinit(&self->thread);
    syscalls_deinit(&self->syscalls);
    memory_free(self);
}

struct error *scanner_create_proc(const struct proc_scanner_options *options,
                                  struct thread_scanner **scanner)
{
    struct rlimit files = {0};

    if (faccessat(options->proc_fd, "self/schedstat", R_OK, 0) < 0)
        return error_from_errno("cannot read /proc/self/schedstat (set wait-frequency to 0)");
    getrlimit(RLIMIT_NOFILE, &files);

    struct proc_scanner *self = memory_new(struct proc_scanner);
    *self = (struct proc_scanner){.base = {.name = "proc", .take = take, .destroy = destroy},
                                  .options = *options,
                                  .spare_fds = files.rlim_cur / 2};
    syscalls_init(&self->syscalls);
    draw_plan_init(&self->plan);
    *scanner = &self->base;
    return NULL;
}
