#include "record/scribe.h"

#include "profile/cut.h"
#include "record/namer.h"

/* The kernel follows its own stack no further than this. */
enum {
    KERNEL_MAX_DEPTH = 127
};

struct scribe {
    struct scribe_options options;
    struct dictionary *dictionary;
    int64_t dictionary_id;
    struct processes *processes;
    struct unwinder *unwinder;
    struct kallsyms *kallsyms;
    struct namer namer;
};

struct scribe *scribe_create(const struct scribe_options *options, struct capture_time now)
{
    struct scribe *scribe = memory_new(struct scribe);

    scribe->options = *options;
    scribe->dictionary = &options->ledger->dictionary;
    scribe->processes = processes_create(options->proc_fd);
    scribe->unwinder = unwinder_create(scribe->processes);
    scribe->kallsyms = kallsyms_create(options->proc_fd);
    namer_init(&scribe->namer, scribe->dictionary, scribe->kallsyms, options->symbolizer,
               options->boot);
    processes_advance(scribe->processes, (struct files_time){now.monotonic_ns, now.wall_offset_ns});
    processes_scan(scribe->processes);
    return scribe;
}

void scribe_destroy(struct scribe *scribe)
{
    namer_deinit(&scribe->namer);
    kallsyms_destroy(scribe->kallsyms);
    unwinder_destroy(scribe->unwinder);
    processes_destroy(scribe->processes);
    free(scribe);
}

bool scribe_sees_kernel_names(const struct scribe *scribe)
{
    return kallsyms_is_visible(scribe->kallsyms);
}

static void follow_dictionary(struct scribe *scribe)
{
    if (scribe->dictionary_id != scribe->options.ledger->dictionary_id) {
        scribe->dictionary_id = scribe->options.ledger->dictionary_id;
        namer_forget_all(&scribe->namer);
    }
}

static void advance(struct scribe *scribe, int64_t time_ns)
{
    ledger_advance(scribe->options.ledger, time_ns, namer_size_bytes(&scribe->namer));
    follow_dictionary(scribe);
}

static uint32_t add_ancestor(struct scribe *scribe, const struct lineage *line)
{
    if (!line)
        return 0;

    struct task task = {{scribe->options.boot, line->start_ns, line->pid, 0}};
    if (!table_find(&scribe->dictionary->tasks, &task.key))
        task.parent = add_ancestor(scribe, line->parent);
    return dictionary_add_task(scribe->dictionary, task);
}

static uint32_t add_labels(struct scribe *scribe, const struct event *event,
                           const struct process *process)
{
    struct dictionary *dictionary = scribe->dictionary;
    const struct sample_event *sample = &event->sample;
    struct task task = {{scribe->options.boot, sample->start_ns, event->pid, sample->exec_count}};
    struct cgroup cgroup = {sample->cgroup.hierarchy, sample->cgroup.inode};
    struct labels labels = {0};

    task.parent = add_ancestor(scribe, process_lineage(process)->parent);
    labels.of[LABEL_TASK] = dictionary_add_task(dictionary, task);
    labels.of[LABEL_COMM] = dictionary_add_string(dictionary, sample->comm);
    labels.of[LABEL_THREAD] = dictionary_add_string(dictionary, sample->thread);
    labels.of[LABEL_UID] = sample->uid;
    labels.of[LABEL_CGROUP] =
        dictionary_add_string(dictionary, cgroups_path(scribe->options.cgroups, cgroup));
    labels.of[LABEL_HOST] = dictionary_add_string(dictionary, scribe->options.host);
    labels.of[LABEL_PRIVILEGED] = sample->privileged;
    return dictionary_add_labels(dictionary, &labels);
}

static struct unwound unwind(struct scribe *scribe, const struct sample_event *sample,
                             struct process *process, const struct sighting *sighting)
{
    if (sample->kernel_depth >= KERNEL_MAX_DEPTH)
        return (struct unwound){.cut = CUT_TOO_DEEP};
    if (sample->user == USER_NONE)
        return (struct unwound){.cut = CUT_NONE};

    return unwinder_walk(scribe->unwinder,
                         &(struct unwind_input){
                             .process = process,
                             .sighting = sighting,
                             .registers = sample->registers,
                             .stack = {sample->stack_address, sample->stack, sample->stack_bytes},
                             .stack_goes_on = sample->user == USER_COPIED_IN_PART,
                             .initial_sp = sample->initial_sp,
                             .leaf_only = sample->user == USER_32_BIT    ? CUT_32_BIT
                                          : sample->user == USER_SKIPPED ? CUT_RING_FULL
                                                                         : CUT_NONE,
                         });
}

static void enter_sample(struct scribe *scribe, const struct event *event)
{
    const struct sample_event *sample = &event->sample;
    struct sighting sighting = {event->pid, sample->tid, sample->start_ns, sample->exec_count,
                                event->time_ns};
    struct dictionary *dictionary = scribe->dictionary;

    advance(scribe, event->time_ns);

    struct process *process = processes_find(scribe->processes, &sighting);
    struct unwound unwound = unwind(scribe, sample, process, &sighting);
    uint32_t stack = unwound.cut ? cut_add_root(dictionary, unwound.cut) : 0;
    struct witnesses witnesses = process_witnesses(process, sample->tid);
    stack = namer_add_user(
        &scribe->namer, stack, &unwound,
        (struct viewers){scribe->options.proc_fd, witnesses.ids, COUNT_OF(witnesses.ids)});
    stack = namer_add_kernel(&scribe->namer, stack, sample->kernel_frames, sample->kernel_depth,
                             event->time_ns);

    uint32_t labels = add_labels(scribe, event, process);
    profile_add(&scribe->options.ledger->bucket.profiles[PROFILE_CPU], labels, stack,
                (struct amount){1, sample->weight_ns});

    const char *comm =
        dictionary_string(dictionary, dictionary_labels(dictionary, labels)->of[LABEL_COMM]);
    tally_add(scribe->options.tally,
              &(struct tallied_sample){comm, event->time_ns, sample->weight_ns,
                                       sample->kernel_depth > 0, unwound.cut});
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
    namer_forget_kernel(&scribe->namer);
}

static void enter_loss(struct scribe *scribe, const struct event *event)
{
    const struct loss_event *loss = &event->loss;

    if (loss->what == LOSS_SAMPLES) {
        ledger_count_lost(scribe->options.ledger, loss->count, event->time_ns, loss->until_ns);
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
    case EVENT_EXIT:
        processes_exit(scribe->processes, event->pid);
        break;
    case EVENT_KERNEL_SYMBOL:
        enter_kernel_symbol(scribe, &event->kernel_symbol);
        break;
    case EVENT_LOSS:
        enter_loss(scribe, event);
        break;
    }
}

int64_t scribe_drain(struct scribe *scribe, struct capture *capture, struct capture_time now)
{
    processes_advance(scribe->processes, (struct files_time){now.monotonic_ns, now.wall_offset_ns});

    int64_t next_ns =
        capture->ops->drain(capture, now.monotonic_ns, (struct event_sink){enter_event, scribe});
    advance(scribe, now.monotonic_ns);
    ledger_follow_clock(scribe->options.ledger, now);
    follow_dictionary(scribe);
    tally_set_counters(scribe->options.tally, scribe->options.ledger->totals);
    return next_ns;
}
