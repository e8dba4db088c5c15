#include "capture/bpf/bpf_scanner.h"

#include <arpa/inet.h>
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/runtime_config.h"
#include "base/text.h"
#include "capture/bpf/kernel_features.h"
#include "capture/bpf/sampler_record.h"
#include "capture/bpf/sleepers.h"
#include "capture/threads/draw_plan.h"
#include "capture/threads/syscalls.h"

#include <task_iter.skel.h>

/* What task storage takes from the slabs of Linux 7.3 for a thread. Its map reports a third of
 * that, and older kernels' maps none. */
enum {
    THREAD_STORAGE_BYTES = 320
};

/* A search for peers goes through every open file, so it may take only this part of the time. */
enum {
    PEER_SEARCH_PARTS = 5000
};

struct bpf_scanner {
    struct thread_scanner base;
    int proc_fd;
    struct task_iter *task_iter;
    struct syscalls syscalls;
    struct draw_plan plan;
    struct sleepers sleepers;
    bool can_visit_one;
    size_t threads; /* that the scan under way has found */
    struct ring_buffer *notes;
    int64_t next_peer_search_ns;
    struct event_sink sink; /* of the scan under way */
};

/* As ps shows it. */
static char state_letter(uint32_t state)
{
    enum {
        INTERRUPTIBLE = 1,
        UNINTERRUPTIBLE = 2,
        STOPPED = 4,
        TRACED = 8,
        PARKED = 0x40,
        NO_LOAD = 0x400,
        FROZEN = 0x8000
    };

    if (state & (STOPPED | TRACED | FROZEN))
        return 'T';
    if (state & (PARKED | NO_LOAD))
        return 'I';
    return (char)(!state ? 'R' : state & INTERRUPTIBLE ? 'S' : 'D');
}

static void describe_socket(const struct task_iter_file *file, char target[TARGET_SIZE])
{
    const char *layout = file->family == AF_INET6 ? "%s[%s]:%u" : "%s%s:%u";
    AUTO_BUFFER struct buffer text = {0};
    char address[INET6_ADDRSTRLEN];

    if (file->family != AF_INET && file->family != AF_INET6) {
        snprintf(target, TARGET_SIZE, "%s:[%llu]", file->family == AF_UNIX ? "unix" : "socket",
                 file->inode);
        return;
    }
    buffer_printf(&text, layout,
                  file->type == SOCK_STREAM  ? "tcp "
                  : file->type == SOCK_DGRAM ? "udp "
                                             : "raw ",
                  inet_ntop(file->family, file->local, address, sizeof address), file->local_port);
    if (file->peer_port)
        buffer_printf(&text, layout, file->is_accepted ? " <- " : " -> ",
                      inet_ntop(file->family, file->peer, address, sizeof address),
                      ntohs(file->peer_port));
    snprintf(target, TARGET_SIZE, "%s", buffer_string(&text));
}

/* The task iterator gives the name as of its own instant, and /proc adds the folders if it still
 * agrees.
 */
static void describe_path(const struct bpf_scanner *self, uint32_t tid,
                          const struct task_iter_file *file, char target[TARGET_SIZE])
{
    syscalls_read_target(self->proc_fd, tid, (uint64_t)file->fd, target);
    if (!strstr(file_name_of(target), file->name))
        snprintf(target, TARGET_SIZE, "%s", file->name);
}

static enum target_kind describe_file(const struct bpf_scanner *self, uint32_t tid,
                                      const struct task_iter_file *file, char target[TARGET_SIZE])
{
    if (S_ISSOCK(file->mode)) {
        describe_socket(file, target);
        return file->peer_port && file->family != AF_UNIX && file->family != AF_NETLINK
                   ? TARGET_CONNECTION
                   : TARGET_SOCKET;
    }
    if (S_ISFIFO(file->mode) && !file->name[0])
        snprintf(target, TARGET_SIZE, "pipe:[%llu]", file->inode);
    else
        describe_path(self, tid, file, target);
    if (S_ISFIFO(file->mode))
        return TARGET_PIPE;
    return S_ISCHR(file->mode) || !(file->mode & S_IFMT) || text_starts_with(target, "anon_inode:")
               ? TARGET_DEVICE
               : TARGET_FILE;
}

static void report_thread(const struct bpf_scanner *self, const struct task_iter_window *window,
                          struct event_sink sink)
{
    const struct task_iter_thread *walked = &window->thread;
    const struct sampler_record *record = &window->record;
    struct event event = {
        .type = EVENT_THREAD, .time_ns = (int64_t)record->time_ns, .pid = record->pid};
    struct thread_event *thread = &event.thread;
    char target[TARGET_SIZE];

    *thread = (struct thread_event){
        .seen = sample_from_record(record, window->stack_pages),
        .born_ns = (int64_t)record->usage.born_ns,
        .run_ns = record->usage.since_birth[MEASURE_RUN_NS],
        .delay_ns = walked->delay_ns,
        .sleeps = record->usage.since_birth[MEASURE_SLEEPS],
        .switches = walked->switches,
        .state = state_letter(walked->state),
        .iowait = walked->in_iowait ? IOWAIT_YES : IOWAIT_NO,
        .is_kernel_thread = walked->is_kernel_thread,
        .may_be_running = !walked->has_stack,
        .has_stack = walked->has_stack,
        .lock = walked->lock,
        .pid_namespace = walked->pid_namespace,
        .inner_tid = walked->inner_tid,
        .kernel_tid = walked->kernel_tid,
        .is_only_thread = walked->is_only_thread,
        .drawn = drawn_of(walked->group, walked->draw_outcome),
    };
    if (thread->has_stack && (record->flags & SAMPLER_HAS_REPORT))
        thread->seen.report = &self->task_iter->bss->scratch.report;
    if (!thread->has_stack) {
        thread->seen.kernel_depth = thread->seen.stack_bytes = 0;
    } else if (thread->seen.kernel_depth) {
        /* The first frame is the scheduler's function, or 0 if that could not be told. */
        thread->wchan_depth = thread->seen.kernel_frames[0] != 0;
        thread->seen.kernel_frames += !thread->wchan_depth;
        thread->seen.kernel_depth -= !thread->wchan_depth;
    }
    syscalls_describe(&self->syscalls, thread->has_stack ? walked->syscall : -1, thread, target);
    if (thread->has_stack && walked->file.fd >= 0)
        thread->target_kind = describe_file(self, record->tid, &walked->file, target);
    sink.handle(sink.context, &event);
}

static void report_still(struct bpf_scanner *self, const uint32_t *tids, size_t count)
{
    self->threads += count;
    if (count)
        self->sink.handle(self->sink.context, &(struct event){.type = EVENT_STILL,
                                                              .time_ns = clock_monotonic_ns(),
                                                              .still = {tids, count}});
}

static void take_still(struct bpf_scanner *self, struct task_iter_window *window)
{
    for (uint32_t i = 0; i < window->still_count; i++)
        sleepers_add(&self->sleepers, window->still_tids[i], window->still_kernel_tids[i]);
    report_still(self, window->still_tids, window->still_count);
    window->still_count = 0;
}

static void take_thread(struct bpf_scanner *self, struct task_iter_window *window)
{
    self->threads++;
    sleepers_add(&self->sleepers, window->record.tid, 0);
    draw_plan_count(&self->plan, window->thread.group);
    report_thread(self, window, self->sink);
    window->has_thread = false;
}

static int report_note(void *context, void *data, size_t size_bytes)
{
    struct bpf_scanner *self = context;
    const struct task_iter_note *note = data;
    struct event event = {.type = EVENT_LOCK,
                          .time_ns = clock_monotonic_ns(),
                          .lock = {note->waiter_tid, note->lock}};

    if (note->type == NOTE_BIRTH) {
        /* Most have gone already, and this tells that far sooner than a visit. */
        if (getpgid((pid_t)note->waiter_tid) >= 0 || errno != ESRCH)
            sleepers_add(&self->sleepers, note->waiter_tid, 0);
        return 0;
    }
    if (note->type != NOTE_LOCK) {
        event.type = note->type == NOTE_WAKER ? EVENT_WAKER : EVENT_PEER;
        event.pid = note->blocker.pid;
        event.blocker =
            (struct blocker_event){sample_identify(&note->blocker), (int64_t)note->blocker.time_ns,
                                   note->waiter_tid, note->waiter_switches};
    }
    self->sink.handle(self->sink.context, &event);
    return 0;
}

static void find_peers(struct bpf_scanner *self, struct task_iter_window *window)
{
    if (!window->wanted_peers || clock_monotonic_ns() < self->next_peer_search_ns)
        return;

    int64_t before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    AUTO_CLOSE int search = bpf_iter_create(bpf_link__fd(self->task_iter->links.find_peers));
    window->wanted_peers = 0;
    while (read(search, &(char){0}, 1) < 0 && errno == EAGAIN)
        continue;
    self->task_iter->bss->peer_searches++;
    self->next_peer_search_ns =
        clock_monotonic_ns() +
        PEER_SEARCH_PARTS * (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns);
}

static void read_walk(struct bpf_scanner *self, int walk)
{
    struct task_iter_window *window = &self->task_iter->bss->window;

    while (read(walk, &(char){0}, 1) > 0) {
        if (window->has_thread)
            take_thread(self, window);
        else
            take_still(self, window);
        ring_buffer__consume(self->notes);
    }
}

/* Returns -1 if it fails. Older headers lack this member of union bpf_iter_link_info. */
static int open_walk_of_one(const struct task_iter *task_iter, uint32_t tid)
{
    struct {
        uint32_t tid, pid, pid_fd;
    } task = {.tid = tid};
    struct bpf_link_create_opts options = {
        .sz = sizeof options, .iter_info = (void *)&task, .iter_info_len = sizeof task};
    AUTO_CLOSE int link =
        bpf_link_create(bpf_program__fd(task_iter->progs.walk), 0, BPF_TRACE_ITER, &options);

    return link < 0 ? -1 : bpf_iter_create(link);
}

static void scan_some(struct bpf_scanner *self, const id_list *visits)
{
    report_still(self, self->sleepers.tids.at, self->sleepers.tids.count);
    array_each (tid, visits) {
        AUTO_CLOSE int walk = open_walk_of_one(self->task_iter, *tid);

        if (walk < 0)
            self->base.must_scan_all = true;
        else
            read_walk(self, walk);
    }
}

static struct error *scan_all(struct bpf_scanner *self, struct task_iter_window *window)
{
    AUTO_CLOSE int walk = bpf_iter_create(bpf_link__fd(self->task_iter->links.walk));

    if (walk < 0) {
        self->base.must_scan_all = true;
        return error_from_errno("cannot start the BPF task iterator");
    }
    window->walked = 0;
    sleepers_clear(&self->sleepers);
    read_walk(self, walk);
    self->sleepers.machine_threads = window->walked;
    window->last_full_scan = window->scan;
    return NULL;
}

/* Before Linux 6.1, a walk ignores the id and goes through all threads. Until a fix in 6.12, which
 * stable kernels have too, it finds only a process's first thread. This one is not its first.
 * Before the first scan, the program only counts. */
static bool can_visit_one(struct task_iter *task_iter)
{
    AUTO_CLOSE int walk = open_walk_of_one(task_iter, (uint32_t)gettid());

    return walk >= 0 && read(walk, &(char){0}, 1) == 0 && task_iter->bss->window.walked == 1;
}

static bool take_need_for_all(struct bpf_scanner *self)
{
    struct task_iter__bss *shared = self->task_iter->bss;
    bool is_asked = atomic_exchange(&self->base.must_scan_all, false);

    return sleepers_take_doubt(&shared->changes,
                               shared->window.scan - shared->window.last_full_scan) ||
           is_asked || !self->can_visit_one;
}

static struct error *take(struct thread_scanner *scanner, struct event_sink sink)
{
    struct bpf_scanner *self = (struct bpf_scanner *)scanner;
    struct task_iter__bss *shared = self->task_iter->bss;
    struct task_iter_window *window = &shared->window;
    AUTO_ARRAY id_list visits = {0};

    if (!window->scan)
        self->can_visit_one = can_visit_one(self->task_iter);
    window->scan++;
    self->sink = sink;
    self->threads = 0;
    draw_plan_begin(&self->plan, scanner, &window->draws);
    ring_buffer__consume(self->notes);
    if (!take_need_for_all(self) &&
        sleepers_choose(&self->sleepers, &shared->changes, window->scan, &visits))
        scan_some(self, &visits);
    else
        TRY(scan_all(self, window));
    take_still(self, window);
    find_peers(self, window);
    ring_buffer__consume(self->notes);
    draw_plan_end(&self->plan, scanner, &window->draws, sink);

    /* The ids of skipped threads are not known. */
    for (size_t i = 0; i < MAX_DRAWS; i++) {
        self->threads += window->draws.of[i].skipped;
        if (window->draws.of[i].skipped)
            scanner->must_scan_all = true;
    }
    scanner->kernel_memory_bytes = sizeof *shared +
                                   bpf_map__max_entries(self->task_iter->maps.notes) +
                                   self->threads * THREAD_STORAGE_BYTES;
    return NULL;
}

static void destroy(struct thread_scanner *scanner)
{
    struct bpf_scanner *self = (struct bpf_scanner *)scanner;

    ring_buffer__free(self->notes);
    task_iter__destroy(self->task_iter);
    draw_plan_deinit(&self->plan);
    sleepers_deinit(&self->sleepers);
    syscalls_deinit(&self->syscalls);
    file_close_at(&self->proc_fd);
    memory_free(self);
}

static bool load(struct bpf_scanner *self, const struct bpf_scanner_options *options)
{
    struct task_iter *task_iter = self->task_iter = task_iter__open_opts(KERNEL_TYPES_ONLY);

    if (!task_iter)
        return false;
    *(struct sampler_settings *)&task_iter->rodata->settings = *options->settings;
    memcpy((void *)task_iter->rodata->first_arguments, self->syscalls.arguments,
           sizeof self->syscalls.arguments);
    return bpf_map__reuse_fd(task_iter->maps.scope_pids, options->scope_pids_fd) == 0 &&
           bpf_map__reuse_fd(task_iter->maps.scope_cgroups, options->scope_cgroups_fd) == 0 &&
           bpf_map__reuse_fd(task_iter->maps.runtime_configs, options->runtime_configs_fd) == 0 &&
           bpf_map__reuse_fd(task_iter->maps.owner_words, options->owner_words_fd) == 0 &&
           task_iter__load(task_iter) == 0 && task_iter__attach(task_iter) == 0 &&
           (self->notes =
                ring_buffer__new(bpf_map__fd(task_iter->maps.notes), report_note, self, NULL));
}

struct error *scanner_create_bpf(const struct bpf_scanner_options *options,
                                 struct thread_scanner **scanner)
{
    TRY(kernel_features_check_task_iterator());

    struct bpf_scanner *self = memory_new(struct bpf_scanner);
    self->base = (struct thread_scanner){.name = "bpf", .take = take, .destroy = destroy};
    self->proc_fd = file_duplicate(options->proc_fd);
    syscalls_init(&self->syscalls);
    draw_plan_init(&self->plan);
    if (load(self, options)) {
        *scanner = &self->base;
        return NULL;
    }

    struct error *error = error_from_errno("cannot load the BPF task iterator");
    destroy(&self->base);
    return error;
}
