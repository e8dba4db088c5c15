/* Which whole stacks? One row for each stack of each process. */
#include "profile/cut.h"
#include "report/frames.h"

struct stack_row {
    struct {
        uint32_t task, comm, stack;
    } key;
    struct amount amount;
};

static int heaviest_first(const void *left, const void *right, void *unused)
{
    const struct stack_row *a = left, *b = right;

    return COMPARE(b->amount.weight, a->amount.weight) ?: memcmp(&a->key, &b->key, sizeof a->key);
}

static void write_stacks(const struct answer *answer, const json_t *params, json_t *reply)
{
    const struct dictionary *dictionary = &answer->dictionary;
    AUTO_TABLE struct table stacks = TABLE_BY_KEY(struct stack_row);
    AUTO_FREE uint8_t *cut_of = cut_of_stacks(dictionary);
    CLEANUP(frame_writer_deinit) struct frame_writer frames = frame_writer_for(answer);

    profile_each (row, &answer->profile) {
        const uint32_t *label = dictionary_labels(dictionary, row->key.labels)->of;
        struct stack_row wanted = {.key = {label[LABEL_TASK], label[LABEL_COMM], row->key.stack}};

        amount_add(&((struct stack_row *)table_ensure(&stacks, &wanted.key))->amount, row->amount);
    }
    table_sort(&stacks, heaviest_first, NULL);

    uint32_t count = stacks.count;
    json_t *list = report_add_list(reply, "stacks", params, &count);
    for (uint32_t i = 0; i < count; i++) {
        const struct stack_row *stack = table_at(&stacks, i);
        enum cut cut = cut_of[stack->key.stack];
        json_t *row = json_object();

        json_set_count(row, "pid", dictionary_task(dictionary, stack->key.task)->key.pid);
        json_object_set_new(row, "comm", report_string(answer, stack->key.comm));
        json_set_count(row, "samples", stack->amount.samples);
        json_set_seconds(row, "seconds", stack->amount.weight);
        json_object_set_new(row, "complete", json_boolean(cut == CUT_NONE));
        if (cut != CUT_NONE)
            json_object_set_new(row, "cut", json_string(cuts[cut].name));
        json_object_set_new(row, "frames", frame_writer_stack(&frames, stack->key.stack));
        json_array_append_new(list, row);
    }
}

const struct report report_stacks = {write_stacks, DETAIL_LINES};
