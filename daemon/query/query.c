#include "query/query.h"

#include <math.h>

#include "base/hash.h"
#include "base/memory_budget.h"
#include "query/fleet_query.h"
#include "query/reading.h"

/* About ten minutes of a busy 16-CPU host. */
#define USUAL_BUDGET_BYTES (4 * MIB)
#define COMPARISON_BUDGET_BYTES (16 * MIB)
static void answer_init(struct answer *answer, const struct selector *selector,
                        struct rights rights, struct needs needs)
{
    *answer = (struct answer){
        .selector = selector, .rights = rights, .kind = selector->kind, .weight_unit = 1};
    dictionary_init(&answer->dictionary);
    profile_init(&answer->profile);
    profile_init(&answer->hidden);
    frame_sums_init(&answer->frame_sums, needs.frame_keys);
    missing_frames_init(&answer->missing_frames);
    debug_info_set_extend(&answer->files, &answer->dictionary);
}

static void finish_coverage(struct answer *answer)
{
    coverage_finish(&answer->coverage, answer->selector->window, clock_wall_ms());
    if (!kind_is_time(answer->kind))
        answer->coverage.gaps.count = 0; /* nobody expects events outside a burst */
}

/* What one dictionary has lost, its parent or its children may still have. */
static struct error *read_around_damage(const struct sources *sources, struct plan_options options,
                                        const packed_buckets *recent, struct needs needs,
                                        struct answer *answer)
{
    AUTO_ARRAY dictionary_ids avoided = {0};

    options.damaged = &avoided;
    for (int tries = 1;; tries++) {
        TRY(reading_run(sources, options, recent, needs, answer));
        if (!plan_avoid_more(&avoided, &answer->damaged_dictionaries) || tries == LEVEL_COUNT)
            return NULL;

        struct coverage before = {.damaged = answer->coverage.damaged};
        answer->coverage.damaged.at = NULL;
        answer_deinit(answer);
        answer_init(answer, answer->selector, answer->rights, needs);
        answer->coverage = before;
    }
}

static struct error *query_host(const struct sources *sources, struct needs needs,
                                struct answer *answer)
{
    const struct selector *selector = answer->selector;
    CLEANUP(packed_buckets_deinit) packed_buckets recent = {0};
    struct plan_options options = {.window = selector->window,
                                   .budget_bytes = selector->whole  ? UINT64_MAX
                                                   : needs.compares ? COMPARISON_BUDGET_BYTES
                                                                    : USUAL_BUDGET_BYTES,
                                   .step_ms = needs.step_ms};

    if (selector->tags)
        return error_create(ERROR_INVALID, "--label chooses among a fleet's hosts (add --fleet)");
    if (selector->through && needs.detail < DETAIL_LINES)
        needs.detail = DETAIL_LINES; /* it may be an inlined function */

    bool lacks_present =
        sources->recorder &&
        !recorder_list_recent(sources->recorder, selector->window.until_ms, &recent);
    TRY(read_around_damage(sources, options, &recent, needs, answer));
    answer->lacks_present = lacks_present;
    if (sources->recorder && selector->window.until_ms > store_run(sources->store)->started_ms)
        answer->reader_problem = recorder_health(sources->recorder).reader_problem;
    return query_deadline_check(&sources->deadline);
}

struct error *query_run(const struct sources *sources, const struct selector *selector,
                        struct rights rights, struct needs needs, struct answer *answer)
{
    answer_init(answer, selector, rights, needs);
    TRY(selector->fleet ? fleet_query_run(sources, needs, answer)
                        : query_host(sources, needs, answer));
    finish_coverage(answer);
    return memory_budget_check(answer_report_bytes(answer));
}

uint64_t answer_service_bit(const char *comm, uint32_t cause)
{
    return UINT64_C(1) << (hash_text(comm, 0) + cause) % SERVICE_BITS;
}

bool answer_has_exact_totals(const struct answer *answer)
{
    const struct selector *selector = answer->selector;

    return !selector_filters_stacks(selector) && !selector->values[SELECT_THREAD];
}

bool answer_is_exact_for(const struct answer *answer, struct needs needs)
{
    uint32_t labels = needs.labels ?: ALL_LABELS;

    for (enum label label = 0; label < LABEL_COUNT; label++) {
        if (labels & LABEL_BIT(label) && !label_infos[label].is_of_service && label != LABEL_TASK &&
            label != LABEL_CAUSE)
            return false;
    }
    return needs.without_stacks && answer_has_exact_totals(answer);
}

struct amount answer_note_thinned(struct answer *answer, struct amount amount, uint64_t services,
                                  bool is_exact)
{
    double weight = (double)amount.weight,
           as_recorded = weight * weight / (double)(amount.samples ?: 1);

    if (is_exact)
        return (struct amount){amount.samples, amount.weight, as_recorded};
    if (amount.variance >= 1.5 * as_recorded)
        answer->thinned_weight += amount.weight;
    for (; services && amount.samples && amount.weight; services &= services - 1) {
        double *most = &answer->drawn_weights[__builtin_ctzll(services)];

        *most = fmax(*most, amount.variance / weight);
    }
    return amount;
}

size_t answer_report_bytes(const struct answer *answer)
{
    const struct dictionary *dictionary = &answer->dictionary;

    return 44 * (size_t)dictionary->stacks.count + 192 * (size_t)dictionary->frames.count +
           96 * (size_t)dictionary->labels.count + 96 * (size_t)answer->profile.rows.count;
}

void answer_deinit(struct answer *answer)
{
    dictionary_deinit(&answer->dictionary);
    profile_deinit(&answer->profile);
    profile_deinit(&answer->hidden);
    array_each (slice, &answer->slices)
        profile_deinit(&slice->profile);
    array_deinit(&answer->slices);
    frame_sums_deinit(&answer->frame_sums);
    missing_frames_deinit(&answer->missing_frames);
    debug_info_set_deinit(&answer->files);
    coverage_deinit(&answer->coverage);
    array_deinit(&answer->damaged_dictionaries);
}

struct error *query_write_marks(struct store *store, struct rights rights, struct span window,
                                json_t *reply)
{
    CLEANUP(mark_list_deinit) mark_list marks = {0};

    if (rights.full)
        TRY(marks_list(store, window, &marks));

    json_t *list = json_array();
    array_each (mark, &marks)
        json_array_append_new(list, json_pack("{s:I, s:f, s:o}", "id", (json_int_t)mark->id, "at",
                                              (double)mark->at_ms / MS_PER_S, "text",
                                              json_text(mark->text)));
    json_object_set_new(reply, "marks", list);
    return NULL;
}
