#include "record/clerk.h"

#include "base/clock.h"
#include "profile/cut.h"

#define LASTING_NS NS_PER_S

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

static struct sighting sighting_of(const struct event *event, const struct sample_event *sample)
{
    return (struct sighting){event->pid, sample->tid, sample->start_ns, sample->exec_count,
                             event->time_ns};
}

static const struct lineage *parent_of(struct clerk *clerk, struct sighting sighting)
{
    return process_lineage(processes_find(clerk->processes, &sighting))->parent;
}

static struct task_key task_key_of(const struct clerk *clerk, struct sighting sighting)
{
    return (struct task_key){clerk->boot, sighting.start_ns, sighting.pid, sighting.exec_count};
}

/* `labels` has the task already. */
static uint32_t add_labels(struct clerk *clerk, const struct sample_event *sample,
                           struct labels labels)
{
    struct dictionary *dictionary = clerk->dictionary;
    struct cgroup cgroup = {sample->cgroup.hierarchy, sample->cgroup.inode};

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
        .uid = sample->uid,
        .code = sample->code,
        .code_bytes = sample->code_bytes,
        .report = sample->report,
        .leaf_only = sample->user == USER_32_BIT    ? CUT_32_BIT
                     : sample->user == USER_SKIPPED ? CUT_RING_FULL
                                                    : CUT_NONE,
    };
    return unwinder_walk(clerk->unwinder, &input);
}

struct entry clerk_label(struct clerk *clerk, const struct event *event,
                         const struct sample_event *sample)
{
    struct sighting sighting = sighting_of(event, sample);
    struct task task = {task_key_of(clerk, sighting),
                        add_ancestor(clerk, parent_of(clerk, sighting))};
    struct labels labels = {.of[LABEL_TASK] = dictionary_add_task(clerk->dictionary, task)};

    return (struct entry){add_labels(clerk, sample, labels)};
}

static bool is_lasting(const struct clerk *clerk, const struct lineage *line, int64_t now_ns)
{
    return !line->parent || now_ns - (int64_t)line->start_ns > LASTING_NS ||
           table_find(&clerk->dictionary->tasks,
                      &(struct task_key){clerk->boot, line->start_ns, line->pid, 0});
}

uint32_t clerk_label_departed(struct clerk *clerk, const struct event *event,
                              const struct sample_event *sample)
{
    struct sighting sighting = sighting_of(event, sample);
    struct task_key key = task_key_of(clerk, sighting);
    const struct lineage *line = parent_of(clerk, sighting);

    if (!line || event->time_ns - (int64_t)sample->start_ns > LASTING_NS ||
        table_find(&clerk->dictionary->tasks, &key))
        return clerk_label(clerk, event, sample).labels;
    while (!is_lasting(clerk, line, event->time_ns))
        line = line->parent;
    return add_labels(
        clerk, sample,
        (struct labels){.of = {[LABEL_TASK] = add_ancestor(clerk, line), [LABEL_OFFSPRING] = 1}});
}

void clerk_add_stack(struct clerk *clerk, const struct event *event,
                     const struct sample_event *sample, struct entry *entry)
{
    struct sighting sighting = sighting_of(event, sample);
    struct process *process = processes_find(clerk->processes, &sighting);
    struct unwound unwound = unwind(clerk, sample, process, &sighting);
    struct witnesses witnesses = process_witnesses(process, sample->tid);
    struct viewers viewers = {clerk->proc_fd, witnesses.ids, COUNT_OF(witnesses.ids)};

    entry->cut = unwound.cut;
    entry->stack =
        namer_add_user(&clerk->namer, entry->cut ? cut_add_root(clerk->dictionary, entry->cut) : 0,
                       &unwound, viewers);
    entry->stack = sample->kernel_names
                       ? namer_add_kernel_names(&clerk->namer, entry->stack, sample->kernel_names)
                       : namer_add_kernel(&clerk->namer, entry->stack, sample->kernel_frames,
                                          sample->kernel_depth, event->time_ns);
}
