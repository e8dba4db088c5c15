#include "record/scribe.h"

#include <sys/param.h>

#include "capture/syscalls.h"
#include "record/accounts.h"
#include "record/clerk.h"
#include "record/grain.h"
#include "record/newcomers.h"
#include "record/outside.h"
#include "record/threads.h"

struct scribe {
    struct scribe_options options;
    struct processes *processes;
    struct kallsyms *kallsyms;
    struct clerk clerk;
    struct outside outside;
    struct accounts accounts;
    struct syscalls syscalls;
    newcomers newcomers;
    struct threads *threads; /* NULL if waits are not sampled */
    struct passes *passes;   /* of the drain in progress */
    int64_t drained_ns;
};

void scribe_carry_over(void *context, struct merge *merge)
{
    struct scribe *scribe = context;

    namer_forget_all(&scribe->clerk.namer);
    if (scribe->threads)
        threads_carry_over(scribe->threads, merge);
}

static void teach(void *context, uint32_t pid, const struct recipe *recipe)
{
    struct capture *capture = ((struct scribe *)context)->options.capture;

    if (capture->ops->teach)
        capture->ops->teach(capture, pid, recipe);
}

/* They reach old samples as a debug file's names do. */
static bool name_late(void *context, const char *identity, const char *object,
                      const struct told_frame *frames, size_t count)
{
    AUTO_BUFFER struct buffer packed = {0};
    AUTO_NOTES struct notes notes;

    notes_init(&notes);
    for (const struct told_frame *frame = frames; frame < frames + count; frame++) {
        struct noted_position position = {notes_add_string(&notes, frame->function)};

        position.file = notes_add_string(&notes, frame->file);
        position.line = position.file ? frame->line : 0;
        array_push(&notes.addresses,
                   (struct noted_address){frame->address, (uint32_t)notes.positions.count, 1});
        array_push(&notes.positions, position);
    }
    notes_sort(&notes);
    notes_pack(&notes, &packed);
    return store_submit_notes(((struct scribe *)context)->options.ledger->options.store, identity,
                              object, &packed, NULL);
}

static bool holds_file(void *symbolizer, const struct object *object)
{
    return symbolizer_holds(symbolizer, object);
}

static void release_file(void *symbolizer, const struct object *object)
{
    symbolizer_release(symbolizer, object);
}

struct scribe *scribe_create(const struct scribe_options *options, struct capture_time now)
{
    struct scribe *scribe = memory_new(struct scribe);
    struct dictionary *dictionary = &options->ledger->dictionary;

    scribe->options = *options;
    scribe->drained_ns = now.monotonic_ns;
    scribe->processes = processes_create(
        options->proc_fd, options->symbolizer
                              ? (struct file_sink){holds_file, release_file, options->symbolizer}
                              : (struct file_sink){0});
    scribe->kallsyms = kallsyms_create(options->proc_fd);
    scribe->clerk =
        (struct clerk){options->proc_fd,
                       options->boot,
                       options->host,
                       options->cgroups,
                       dictionary,
                       scribe->processes,
                       unwinder_create(scribe->processes, options->proc_fd,
                                       (struct unwinder_sink){teach, name_late, scribe})};
    namer_init(&scribe->clerk.namer, dictionary, scribe->kallsyms, options->symbolizer,
               options->boot);
    outside_init(&scribe->outside, options->proc_fd, options->cgroups);
    syscalls_init(&scribe->syscalls);
    scribe->accounts = (struct accounts){options->ledger, now.monotonic_ns, options->threads_join};
    if (options->follows_threads)
        scribe->threads = threads_create(
            &(struct threads_options){options->ledger, &scribe->clerk, options->tally,
                                      scribe->outside.throttling, &scribe->accounts});
    processes_advance(scribe->processes, (struct files_time){now.monotonic_ns, now.wall_offset_ns});
    processes_scan(scribe->processes);
    return scribe;
}

void scribe_destroy(struct scribe *scribe)
{
    if (scribe->threads)
        threads_destroy(scribe->threads);
    outside_deinit(&scribe->outside);
    accounts_deinit(&scribe->accounts);
    syscalls_deinit(&scribe->syscalls);
    array_deinit(&scribe->newcomers);
    namer_deinit(&scribe->clerk.namer);
    unwinder_destroy(scribe->clerk.unwinder);
    kallsyms_destroy(scribe->kallsyms);
    processes_destroy(scribe->processes);
    memory_free(scribe);
}

bool scribe_sees_kernel_names(const struct scribe *scribe)
{
    return kallsyms_is_visible(scribe->kallsyms);
}

static void advance(struct scribe *scribe, int64_t time_ns)
{
    ledger_advance(scribe->options.ledger, time_ns, namer_size_bytes(&scribe->clerk.namer));
}

static uint32_t with_syscall(struct scribe *scribe, uint32_t id, const struct sample_event *sample)
{
    struct dictionary *dictionary = scribe->clerk.dictionary;

    if (!sample->in_syscall || sample->syscall >= SYSCALL_LIMIT || !sample->kernel_depth)
        return id;

    struct labels labels = *dictionary_labels(dictionary, id);
    labels.of[LABEL_SYSCALL] =
        dictionary_add_string(dictionary, scribe->syscalls.names[sample->syscall]);
    return dictionary_add_labels(dictionary, &labels);
}

static void note_cpu_time(struct scribe *scribe, const struct event *event, uint64_t weight_ns,
                          struct entry entry)
{
    const struct dictionary *dictionary = scribe->clerk.dictionary;
    uint32_t comm = dictionary_labels(dictionary, entry.labels)->of[LABEL_COMM];

    accounts_enter(&scribe->accounts, &event->sample.usage, event->time_ns, entry.labels,
                   weight_ns);
    tally_add(scribe->options.tally,
              &(struct tallied_sample){dictionary_string(dictionary, comm), event->time_ns,
                                       weight_ns, event->sample.kernel_depth > 0, entry.cut});
    if (scribe->threads)
        threads_note_sample(scribe->threads, event, weight_ns, entry);
}

static void enter_sample(struct scribe *scribe, const struct event *event)
{
    const struct sample_event *sample = &event->sample;
    struct ledger *ledger = scribe->options.ledger;
    enum profile_kind kind;

    advance(scribe, event->time_ns);

    struct entry entry = clerk_label(&scribe->clerk, event, sample);
    uint64_t weight =
        bursts_weigh(scribe->options.bursts, event, &ledger->dictionary, entry.labels, &kind);
    if (!weight)
        return;
    if (kind == PROFILE_CPU)
        weight = grain_round_weight(weight);
    clerk_add_stack(&scribe->clerk, event, sample, &entry);
    profile_add(&ledger->bucket.profiles[kind], with_syscall(scribe, entry.labels, sample),
                entry.stack, (struct amount){1, weight, (double)weight * (double)weight});
    if (kind == PROFILE_CPU)
        note_cpu_time(scribe, event, weight, entry);
}

static void enter_thread_exit(struct scribe *scribe, const struct event *event)
{
    advance(scribe, event->time_ns);
    accounts_enter(&scribe->accounts, &event->sample.usage, event->time_ns,
                   clerk_label_departed(&scribe->clerk, event, &event->sample), 0);
}

static void enter_map(struct scribe *scribe, const struct event *event)
{
    const struct map_event *map = &event->map;
    struct region region = {map->start, map->end, map->offset, map->device, map->inode, map->path};

    processes_map(scribe->processes, event->pid, &region, event->time_ns);
}

static void enter_kernel_symbol(struct scribe *scribe, const struct kernel_symbol_event *symbol)
{
    if (symbol->removed)
        kallsyms_remove(scribe->kallsyms, symbol->address);
    else
        kallsyms_add(scribe->kallsyms, symbol->address, symbol->size_bytes, symbol->name);
    namer_forget_kernel(&scribe->clerk.namer);
}

static void enter_loss(struct scribe *scribe, const struct event *event)
{
    const struct loss_event *loss = &event->loss;

    if (loss->what == LOSS_SAMPLES) {
        ledger_count_lost(scribe->options.ledger, loss->count, event->time_ns, loss->until_ns);
    } else if (loss->what == LOSS_THROTTLING) {
        ledger_count(scribe->options.ledger, COUNTER_THROTTLINGS, loss->count);
    } else {
        ledger_count(scribe->options.ledger, COUNTER_LOST_MAPPINGS, loss->count);
        processes_doubt(scribe->processes, loss->until_ns);
    }
}

static void enter_event(void *context, const struct event *event)
{
    struct scribe *scribe = context;

    switch (event->type) {
    case EVENT_SAMPLE:
        enter_sample(scribe, event);
        break;
    case EVENT_MAP:
        enter_map(scribe, event);
        break;
    case EVENT_FORK:
        processes_fork(scribe->processes, event->pid, event->parent_pid, event->time_ns);
        break;
    case EVENT_EXEC:
        processes_exec(scribe->processes, event->pid, event->time_ns);
        break;
    case EVENT_THREAD_START:
        processes_add_thread(scribe->processes, event->pid);
        break;
    case EVENT_RENAME:
        break;
    case EVENT_JOIN:
        processes_join(scribe->processes, event->pid);
        break;
    case EVENT_EXIT:
        processes_exit(scribe->processes, event->pid);
        break;
    case EVENT_INTERPRETER:
        newcomers_add(&scribe->newcomers,
                      (struct sighting){event->pid, event->sample.tid, event->sample.start_ns,
                                        event->sample.exec_count, event->time_ns});
        break;
    case EVENT_THREAD_EXIT:
        enter_thread_exit(scribe, event);
        break;
    case EVENT_THREAD_GONE:
        accounts_close(&scribe->accounts, &event->sample.usage);
        break;
    case EVENT_KERNEL_SYMBOL:
        enter_kernel_symbol(scribe, &event->kernel_symbol);
        break;
    case EVENT_CGROUP:
        cgroups_note_new(scribe->options.cgroups, event->cgroup.inode, event->cgroup.path);
        break;
    case EVENT_LOSS:
        enter_loss(scribe, event);
        break;
    case EVENT_MAPS:
        processes_remap(scribe->processes, event->pid, event->maps, event->time_ns);
        break;
    case EVENT_PASS:
    case EVENT_THREAD:
    case EVENT_STILL:
    case EVENT_PASS_END:
        advance(scribe, event->time_ns);
        threads_enter(scribe->threads, event);
        break;
    }
}

static void enter_passes_until(struct scribe *scribe, int64_t time_ns)
{
    if (scribe->passes)
        passes_deliver(scribe->passes, time_ns, (struct event_sink){enter_event, scribe});
}

/* Merges the two streams by time, so that a waiting thread too meets the mappings of its own time.
 */
static void enter_captured(void *context, const struct event *event)
{
    if (event->type != EVENT_LOSS)
        enter_passes_until(context, event->time_ns);
    enter_event(context, event);
}

static void count_handicaps(struct scribe *scribe, int64_t now_ns)
{
    const struct capture *capture = scribe->options.capture;
    uint64_t passed_ns = (uint64_t)(now_ns - scribe->drained_ns);

    ledger_count(scribe->options.ledger, COUNTER_BY_THREAD_NS,
                 capture->follows_threads * passed_ns);
    ledger_count(scribe->options.ledger, COUNTER_USER_ONLY_NS,
                 capture->lacks_kernel_time * passed_ns);
    scribe->drained_ns = now_ns;
}

int64_t scribe_drain(struct scribe *scribe, struct passes *passes, struct capture_time now,
                     bool is_awaited)
{
    struct ledger *ledger = scribe->options.ledger;
    struct capture *capture = scribe->options.capture;

    scribe->passes = passes;
    processes_advance(scribe->processes, (struct files_time){now.monotonic_ns, now.wall_offset_ns});
    outside_count(&scribe->outside, ledger, now.monotonic_ns, is_awaited);
    count_handicaps(scribe, now.monotonic_ns);

    int64_t next_ns =
        capture->ops->drain(capture, now.monotonic_ns, (struct event_sink){enter_captured, scribe});
    enter_passes_until(scribe, now.monotonic_ns - CAPTURE_STRAGGLER_NS);
    advance(scribe, now.monotonic_ns);
    ledger_follow_clock(ledger, now);
    tally_set_counters(scribe->options.tally, ledger->totals);
    if (capture->ops->be_wary)
        capture->ops->be_wary(capture, files_fleeting_until_ns(processes_files(scribe->processes)));
    unwinder_tend(scribe->clerk.unwinder, is_awaited);

    int64_t meet_ns = newcomers_meet(&scribe->newcomers, scribe->clerk.unwinder, scribe->processes,
                                     now.monotonic_ns);
    int64_t release_ns = files_release_unused(processes_files(scribe->processes), now.monotonic_ns,
                                              2 * CAPTURE_STRAGGLER_NS);
    return MIN(next_ns, MIN(meet_ns, release_ns));
}
