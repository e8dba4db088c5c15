/* Which complete stacks? One row for each stack of each process, or for each of some random draws.
 */
#include <xxhash.h>

#include "profile/cut.h"
#include "report/common/frames.h"
#include "report/common/list.h"

struct stack_row {
    struct {
        uint32_t task, comm, stack, host;
    } key;
    struct amount amount;
};

static int heaviest_first(const void *left, const void *right, void *unused)
{
    const struct stack_row *a = left, *b = right;

    return COMPARE(b->amount.weight, a->amount.weight) ?: memcmp(&a->key, &b->key, sizeof a->key);
}

static json_t *write_row(const struct answer *answer, const struct stack_row *stack, enum cut cut,
                         struct frame_writer *frames)
{
    json_t *row = json_object();

    json_set_count(row, "pid", dictionary_task(&answer->dictionary, stack->key.task)->key.pid);
    json_object_set_new(row, "comm", report_string(answer, stack->key.comm));
    report_set_host(row, answer, stack->key.host);
    report_set_amount(row, answer, "", stack->amount);
    json_object_set_new(row, "complete", json_boolean(cut == CUT_NONE));
    if (cut != CUT_NONE)
        json_object_set_new(row, "cut", json_string(cuts[cut].name));
    json_object_set_new(row, "frames", frame_writer_stack(frames, stack->key.stack));
    return row;
}

/* Each draw is by itself, so a heavy stack comes again and again, as it does among raw samples. */
static void draw(const struct table *stacks, uint32_t count, uint64_t seed, id_list *drawn)
{
    AUTO_ARRAY ARRAY(struct { uint64_t start; }) ranges = {0};
    uint64_t total = 0;

    array_extend(&ranges, stacks->count);
    for (uint32_t i = 0; i < stacks->count; i++) {
        ranges.at[i].start = total;
        total += ((const struct stack_row *)table_at(stacks, i))->amount.weight;
    }
    for (uint32_t i = 0; i < count && total; i++) {
        uint64_t point = XXH3_64bits_withSeed(&i, sizeof i, seed) % total;

        array_push(drawn, (uint32_t)array_rank(&ranges, start, point) - 1);
    }
}

static void write_stacks(const struct answer *answer, const json_t *params, json_t *reply)
{
    const struct dictionary *dictionary = &answer->dictionary;
    AUTO_TABLE struct table stacks = TABLE_BY_KEY(struct stack_row);
    AUTO_FREE uint8_t *cut_of = cut_of_stacks(dictionary);
    CLEANUP(frame_writer_deinit) struct frame_writer frames = frame_writer_for(answer);
    uint32_t draws = (uint32_t)json_get_number(params, "random");
    AUTO_ARRAY id_list drawn = {0};

    profile_each (row, &answer->profile) {
        const uint32_t *label = dictionary_labels(dictionary, row->key.labels)->of;
        struct stack_row wanted = {.key = {.task = label[LABEL_TASK],
                                           .comm = label[LABEL_COMM],
                                           .stack = row->key.stack,
                                           .host = label[LABEL_HOST]}};

        amount_add(&((struct stack_row *)table_ensure(&stacks, &wanted.key))->amount, row->amount);
    }
    table_sort(&stacks, heaviest_first, NULL);
    if (draws) {
        const json_t *given = json_object_get(params, "seed");
        uint64_t seed = given ? (uint64_t)json_integer_value(given) : arc4random();

        json_set_count(reply, "seed", seed);
        draw(&stacks, draws, seed, &drawn);
    }

    struct report_list list =
        report_list_begin(reply, "stacks", params, draws ? (uint32_t)drawn.count : stacks.count);
    for (uint32_t i = 0; i < list.count; i++) {
        const struct stack_row *stack = table_at(&stacks, i < drawn.count ? drawn.at[i] : i);
        json_t *row = write_row(answer, stack, cut_of[stack->key.stack], &frames);

        if (draws) {
            json_set_count(row, "samples", 1);
            report_set_weight(row, answer, "", answer->profile.total.weight / draws);
        }
        report_list_add(&list, row);
    }
}

const struct report report_stacks = {.write = write_stacks,
                                     .detail = DETAIL_LINES,
                                     .labels = LABEL_BIT(LABEL_TASK) | LABEL_BIT(LABEL_COMM) |
                                               LABEL_BIT(LABEL_HOST)};
