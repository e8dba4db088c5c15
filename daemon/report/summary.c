#include "report/summary.h"

#include "profile/cut.h"

static void add_processes(struct summary *summary, const struct dictionary *dictionary,
                          const struct profile *profile)
{
    profile_each (row, profile) {
        if (!dictionary_pid(dictionary, row->key.labels))
            continue;
        amount_add(&summary->of_processes, row->amount);
        if (dictionary_leaf_kind(dictionary, row->key.stack) == CODE_KERNEL)
            amount_add(&summary->of_processes_in_kernel, row->amount);
    }
}

struct summary summary_of(const struct answer *answer)
{
    const struct dictionary *dictionary = &answer->dictionary;
    AUTO_FREE uint8_t *cut_of = cut_of_stacks(dictionary);
    AUTO_TABLE struct table processes = TABLE_OF(struct task_key);
    struct summary summary = {
        .lost = answer->kind == PROFILE_WALL ? 0 : counters_lost_samples(answer->counters)};
    uint64_t heaviest = 0;

    profile_each (row, &answer->profile) {
        const uint32_t *label = dictionary_labels(dictionary, row->key.labels)->of;
        struct task_key process = dictionary_task(dictionary, label[LABEL_TASK])->key;
        bool is_unnamed = dictionary_leaf(dictionary, row->key.stack)->flags & FRAME_UNNAMED;

        summary.from_proc |= label[LABEL_IOWAIT] == LABEL_IOWAIT_UNKNOWN;
        process.exec_count = 0;
        table_intern(&processes, &process);
        summary.samples_by_cut[cut_of[row->key.stack]] += row->amount.samples;
        if (is_unnamed)
            amount_add(&summary.unnamed, row->amount);
        if (dictionary_leaf_kind(dictionary, row->key.stack) == CODE_KERNEL) {
            amount_add(&summary.in_kernel, row->amount);
            summary.nameless_kernel_samples += is_unnamed ? row->amount.samples : 0;
        }
        if (row->amount.weight >= heaviest) {
            heaviest = row->amount.weight;
            summary.heaviest_labels = row->key.labels;
        }
    }
    summary.processes = processes.count + answer->pooled_processes - (answer->pooled_processes > 0);
    add_processes(&summary, dictionary, &answer->profile);
    add_processes(&summary, dictionary, &answer->hidden);
    return summary;
}
