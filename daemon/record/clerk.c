#include "record/clerk.h"

#include "profile/cut.h"

/* The kernel follows its own stack no further than this. */
enum {
    KERNEL_MAX_DEPTH = 127
};

static uint32_t add_ancestor(struct clerk *clerk, const struct lineage *line)
{
    if (!line)
        return 0;

    struct task task = {{clerk->boot, line->start_ns, line->pid, 0}};
    if (!table_find(&clerk->dictionary->tasks, &task.key))
        task.parent = add_ancestor(clerk, line->parent);
    return dictionary_add_task(clerk->dictionary, task);
}

static uint32_t add_labels(struct clerk *clerk, uint32_t pid, const struct sample_event *sample,
                           const struct process *process)
{
    struct dictionary *dictionary = clerk->dictionary;
    struct task task = {{clerk->boot, sample->start_ns, pid, sample->exec_count}};
    struct cgroup cgroup = {sample->cgroup.hierarchy, sample->cgroup.inode};
    struct labels labels = {0};

    task.parent = add_ancestor(clerk, process_lineage(process)->parent);
    labels.of[LABEL_TASK] = dictionary_add_task(dictionary, task);
    labels.of[LABEL_COMM] = dictionary_add_string(dictionary, sample->comm);
    labels.of[LABEL_THREAD] = dictionary_add_string(dictionary, sample->thread);
    labels.of[LABEL_UID] = sample->uid;
    labels.of[LABEL_CGROUP] = dictionary_add_string(
        dictionary, sample->cgroup_path ?: cgroups_path(clerk->cgroups, cgroup));
    labels.of[LABEL_HOST] = dictionary_add_string(dictionary, clerk->host);
    labels.of[LABEL_PRIVILEGED] = sample->privileged;
    return dictionary_add_labels(dictionary, &labels);
}

static struct unwound unwind(struct clerk *clerk, const struct sample_event *sample,
                             struct process *process, const struct sighting *sighting)
{
    if (sample->kernel_depth >= KERNEL_MAX_DEPTH)
        return (struct unwound){.cut = CUT_TOO_DEEP};
    if (sample->user == USER_NONE || sample->user == USER_HIDDEN)
        return (struct unwound){.cut = sample->user == USER_NONE ? CUT_NONE : CUT_NO_ACCESS};

    struct unwind_input input = {
        .process = process,
        .sighting = sighting,
        .registers = sample->registers,
        .unknown_registers = sample->unknown_registers,
        .stack = {sample->stack_address, sample->stack, sample->stack_bytes},
        .stack_goes_on = sample->user == USER_COPIED_IN_PART,
        .initial_sp = sample->initial_sp,
        .leaf_only = sample->user == USER_32_BIT    ? CUT_32_BIT
                     : sample->user == USER_SKIPPED ? CUT_RING_FULL
                                                    : CUT_NONE,
    };
    return unwinder_walk(clerk->unwinder, &input);
}

struct entry clerk_enter(struct clerk *clerk, const struct event *event,
                         const struct sample_event *sample, bool with_stack)
{
    struct sighting sighting = {event->pid, sample->tid, sample->start_ns, sample->exec_count,
                                event->time_ns};
    struct process *process = processes_find(clerk->processes, &sighting);
    struct entry entry = {add_labels(clerk, event->pid, sample, process)};

    if (!with_stack)
        return entry;

    struct unwound unwound = unwind(clerk, sample, process, &sighting);
    struct witnesses witnesses = process_witnesses(process, sample->tid);
    struct viewers viewers = {clerk->proc_fd, witnesses.ids, COUNT_OF(witnesses.ids)};

    entry.cut = unwound.cut;
    entry.stack =
        namer_add_user(&clerk->namer, entry.cut ? cut_add_root(clerk->dictionary, entry.cut) : 0,
                       &unwound, viewers);
    entry.stack = sample->kernel_names
                      ? namer_add_kernel_names(&clerk->namer, entry.stack, sample->kernel_names)
                      : namer_add_kernel(&clerk->namer, entry.stack, sample->kernel_frames,
                                         sample->kernel_depth, event->time_ns);
    return entry;
}
