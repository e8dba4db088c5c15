#include "report/summary.h"

#include "profile/cut.h"

static void add_to_processes(struct summary *summary, const struct dictionary *dictionary,
                             const struct row *row, bool in_kernel)
{
    if (!dictionary_pid(dictionary, row->key.labels))
        return;
    amount_add(&summary->of_processes, row->amount);
    if (in_kernel)
        amount_add(&summary->of_processes_in_kernel, row->amount);
}

struct summary summary_of(const struct answer *answer)
{
    const struct dictionary *dictionary = &answer->dictionary;
    AUTO_FREE uint8_t *cut_of = cut_of_stacks(dictionary);
    AUTO_FREE bool *is_seen = memory_alloc(dictionary->labels.count, sizeof *is_seen);
    AUTO_TABLE struct table processes = TABLE_OF(struct task_key);
    struct summary summary = {
        .lost = answer->kind == PROFILE_WALL ? 0 : counters_lost_samples(answer->counters)};
    uint64_t heaviest = 0;

    profile_each (row, &answer->profile) {
        const struct frame *leaf = dictionary_leaf(dictionary, row->key.stack);
        bool in_kernel = dictionary_code(dictionary, leaf->code)->kind == CODE_KERNEL;

        is_seen[row->key.labels] = true;
        summary.samples_by_cut[cut_of[row->key.stack]] += row->amount.samples;
        if (leaf->flags & FRAME_UNNAMED) {
            amount_add(&summary.unnamed, row->amount);
            summary.nameless_kernel_samples += in_kernel ? row->amount.samples : 0;
        }
        if (leaf->flags & FRAME_BLURRED)
            amount_add(&summary.blurred, row->amount);
        if (in_kernel)
            amount_add(&summary.in_kernel, row->amount);
        if (row->amount.weight >= heaviest) {
            heaviest = row->amount.weight;
            summary.heaviest_labels = row->key.labels;
        }
        add_to_processes(&summary, dictionary, row, in_kernel);
    }
    profile_each (row, &answer->hidden)
        add_to_processes(&summary, dictionary, row,
                         dictionary_leaf_kind(dictionary, row->key.stack) == CODE_KERNEL);

    for (uint32_t id = 0; id < dictionary->labels.count; id++) {
        const uint32_t *label = dictionary_labels(dictionary, id)->of;
        struct task_key process = dictionary_task(dictionary, label[LABEL_TASK])->key;

        process.exec_count = 0;
        if (is_seen[id]) {
            summary.from_proc |= label[LABEL_IOWAIT] == LABEL_IOWAIT_UNKNOWN;
            table_intern(&processes, &process);
        }
    }
    summary.processes = processes.count + answer->pooled_processes - (answer->pooled_processes > 0);
    return summary;
}
