/* Which of my lines cause kernel time? One row for each way into the kernel from each call chain.
 */
#include "arch/arch.h"
#include "report/common/frames.h"
#include "report/common/list.h"
#include "report/common/own_code.h"
#include "report/common/shares.h"

struct origin {
    struct origin_key {
        uint32_t entry; /* in `entries` */
        uint32_t comm, stack;
        uint32_t is_interrupt;
    } key;
    struct amount amount;
    struct detail_row {
        struct detail_key {
            uint32_t origin, function, via;
        } key;
        uint64_t weight;
    } main; /* the kernel function with the most of it, and the library call that led there */
};

struct tabulation {
    const struct answer *answer;
    struct table origins, details;
    struct pool entries;
};

/* What the kernel's half of a stack says. */
struct way {
    enum kernel_entry outermost;
    const char *interrupt; /* NULL unless the sample is in one */
    uint32_t user_stack;
};

/* An interrupt has nothing to do with what it interrupted. Of other ways in, the outermost counts:
 * a fault while a system call copies its result is that call's cost. */
static struct way find_kernel_entry(const struct dictionary *dictionary, uint32_t stack,
                                    struct buffer *name)
{
    AUTO_BUFFER struct buffer found = {0};
    struct way way = {0};

    for (; dictionary_leaf_kind(dictionary, stack) == CODE_KERNEL;
         stack = dictionary_stack(dictionary, stack)->caller) {
        const char *function =
            dictionary_string(dictionary, dictionary_leaf(dictionary, stack)->name);
        enum kernel_entry kind = (found.count = 0, arch_kernel_entry(function, &found));

        if (!way.interrupt && text_has_word("handle_softirqs __do_softirq", function))
            way.interrupt = "softirq";
        if (kind == ENTRY_INTERRUPT)
            way.interrupt = way.interrupt ?: "interrupt";
        if (kind == ENTRY_NONE || kind == ENTRY_INTERRUPT)
            continue;
        if (found.count || kind != way.outermost) {
            name->count = 0;
            buffer_put(name, found.at, found.count);
        }
        way.outermost = kind;
    }
    way.user_stack = stack;
    return way;
}

static const char *name_entry(struct way way, const char *syscall, struct buffer *traced)
{
    if (way.interrupt || *syscall)
        return way.interrupt ?: syscall;
    if (traced->count)
        return buffer_string(traced);
    if (way.outermost == ENTRY_SYSCALL)
        return "syscall";
    return way.user_stack ? "unknown" : "kernel_thread";
}

/* The function that a part of a stack calls. */
static uint32_t callee_of(const struct dictionary *dictionary, uint32_t stack, uint32_t part)
{
    uint32_t name = 0;

    for (; stack != part; stack = dictionary_stack(dictionary, stack)->caller)
        name = dictionary_leaf(dictionary, stack)->name;
    return name;
}

static void add_row(struct tabulation *state, const struct row *row)
{
    const struct dictionary *dictionary = &state->answer->dictionary;
    const uint32_t *label = dictionary_labels(dictionary, row->key.labels)->of;
    const char *syscall = dictionary_string(dictionary, label[LABEL_SYSCALL]);
    AUTO_BUFFER struct buffer traced = {0};
    struct way way = find_kernel_entry(dictionary, row->key.stack, &traced);
    bool is_fault = state->answer->kind == PROFILE_PAGE_FAULTS && way.user_stack == row->key.stack;
    const char *entry = is_fault ? "page_fault" : name_entry(way, syscall, &traced);
    struct origin_key key = {.entry = pool_intern_string(&state->entries, entry),
                             .is_interrupt = way.interrupt != NULL};
    struct detail_key detail = {
        .function = is_fault ? 0 : dictionary_leaf(dictionary, row->key.stack)->name};

    if (!way.interrupt) {
        uint32_t own = own_code_of(dictionary, way.user_stack, syscall);

        /* Before main and after it, the libraries work on their own account. */
        key.stack = dictionary_stack(dictionary, own)->caller ? own : way.user_stack;
        key.comm = label[LABEL_COMM];
        detail.via = callee_of(dictionary, way.user_stack, key.stack);
    }
    detail.origin = table_intern(&state->origins, &key);

    struct origin *origin = table_at(&state->origins, detail.origin);
    struct detail_row *sum = table_ensure(&state->details, &detail);
    amount_add(&origin->amount, row->amount);
    sum->weight += row->amount.weight;
    if (sum->weight > origin->main.weight)
        origin->main = *sum;
}

static int heaviest_first(const void *left, const void *right, void *unused)
{
    const struct origin *a = left, *b = right;

    return COMPARE(b->amount.weight, a->amount.weight) ?: memcmp(&a->key, &b->key, sizeof a->key);
}

static json_t *write_row(const struct tabulation *state, const struct origin *origin,
                         struct frame_writer *frames)
{
    const struct answer *answer = state->answer;
    json_t *row = json_pack("{s:s, s:b, s:o}", "entry", pool_at(&state->entries, origin->key.entry),
                            "interrupt", origin->key.is_interrupt, "comm",
                            report_string(answer, origin->key.comm));

    report_set_amount(row, answer, "", origin->amount);
    json_object_set_new(row, "mostly",
                        json_pack("{s:o, s:o, s:f}", "function",
                                  report_string(answer, origin->main.key.function), "via",
                                  report_string(answer, origin->main.key.via), "share",
                                  share_of_count(origin->main.weight, origin->amount.weight)));
    json_object_set_new(row, "frames", frame_writer_stack(frames, origin->key.stack));
    return row;
}

static void write_origins(const struct answer *answer, const json_t *params, json_t *reply)
{
    struct tabulation state = {.answer = answer,
                               .origins = TABLE_BY_KEY(struct origin),
                               .details = TABLE_BY_KEY(struct detail_row)};
    CLEANUP(frame_writer_deinit) struct frame_writer frames = frame_writer_for(answer);

    profile_each (row, &answer->profile) {
        if (dictionary_leaf_kind(&answer->dictionary, row->key.stack) == CODE_KERNEL ||
            answer->kind == PROFILE_PAGE_FAULTS)
            add_row(&state, row);
    }
    table_sort(&state.origins, heaviest_first, NULL);

    struct report_list list = report_list_begin(reply, "rows", params, state.origins.count);
    for (uint32_t i = 0; i < list.count; i++)
        report_list_add(&list, write_row(&state, table_at(&state.origins, i), &frames));
    table_clear(&state.origins);
    table_clear(&state.details);
    pool_clear(&state.entries);
}

const struct report report_origins = {.write = write_origins,
                                      .detail = DETAIL_LINES,
                                      .labels = LABEL_BIT(LABEL_SYSCALL) | LABEL_BIT(LABEL_COMM)};
