/* Which functions? Or lines, objects, commands, threads, cgroups or hosts. */
#include "report/envelope.h"
#include "report/groups.h"
#include "report/report.h"

static int heaviest_first(const void *left, const void *right, void *by_total)
{
    const struct group *a = left, *b = right;
    int self = COMPARE(b->self.weight, a->self.weight),
        total = COMPARE(b->total.weight, a->total.weight);

    return (*(bool *)by_total ? total ?: self : self ?: total) ?: memcmp(&a->key, &b->key, sizeof a->key);
}

static void write_top(const struct answer *answer, const json_t *params, json_t *reply)
{
    bool by_total = strcmp(json_get_string(params, "sort"), "total") == 0;
    CLEANUP(groups_deinit) struct groups groups;

    groups_init(&groups, answer, json_get_string(params, "by"), true);
    table_sort(&groups.table, heaviest_first, &by_total);

    uint32_t count = groups.table.count;
    json_t *rows = report_add_list(reply, "rows", params, &count);
    for (uint32_t i = 0; i < count; i++) {
        const struct group *group = table_at(&groups.table, i);
        json_t *row = groups_write_key(&groups, group);

        report_set_amount(row, answer, "self_", group->self);
        report_set_amount(row, answer, "total_", group->total);
        json_array_append_new(rows, row);
    }
}

static struct error *run_top(const struct inquiry *inquiry, json_t **reply)
{
    struct needs needs = groups_needs(json_get_string(inquiry->params, "by"));
    CLEANUP(answer_deinit) struct answer answer = {0};

    needs.only_stacks = !needs.without_stacks;
    TRY(query_run(inquiry->sources, &inquiry->selector, inquiry->rights, needs, &answer));
    *reply = envelope_create(&answer);
    write_top(&answer, inquiry->params, *reply);
    return NULL;
}

const struct report report_top = {write_top, .run = run_top};
