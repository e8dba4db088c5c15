#include "query/query.h"

#include "query/naming.h"
#include "query/reading.h"

/* About ten minutes of a busy 16-CPU host, or a tenth of a second's work. */
#define USUAL_BUDGET_BYTES (4 * MIB)
#define COMPARISON_BUDGET_BYTES (16 * MIB)

static void name_and_filter(struct answer *answer, struct needs needs)
{
    AUTO_FREE uint32_t *stack_for =
        naming_apply(&answer->dictionary, &answer->files, needs.detail, !needs.only_sums);
    AUTO_FREE bool *is_shown = filter_find_stacks(answer->selector, &answer->dictionary);

    profile_restack(&answer->profile, stack_for, !needs.only_sums);
    filter_stacks(is_shown, &answer->profile, &answer->hidden);
    array_each (slice, &answer->slices) {
        profile_restack(&slice->profile, stack_for, false);
        filter_stacks(is_shown, &slice->profile, NULL);
    }
}

struct error *query_run(const struct sources *sources, const struct selector *selector,
                        struct rights rights, struct needs needs, struct answer *answer)
{
    CLEANUP(packed_buckets_deinit) packed_buckets recent = {0};
    struct plan_wishes wishes = {selector->window,
                                 selector->whole  ? UINT64_MAX
                                 : needs.compares ? COMPARISON_BUDGET_BYTES
                                                  : USUAL_BUDGET_BYTES,
                                 needs.step_ms};

    *answer = (struct answer){selector, rights, selector->kind};
    dictionary_init(&answer->dictionary);
    profile_init(&answer->profile);
    profile_init(&answer->hidden);
    if (selector->fleet)
        return error_create(ERROR_UNAVAILABLE,
                            "this profd is not part of a fleet (leave out --fleet)");

    if (sources->recorder)
        answer->lacks_present = !recorder_list_recent(sources->recorder, &recent);
    TRY(reading_run(sources->store, wishes, &recent, needs, answer));
    coverage_finish(&answer->coverage, selector->window, clock_wall_ms());
    if (!kind_is_time(answer->kind))
        answer->coverage.gaps.count = 0; /* nobody expects events outside a burst */
    answer->selected = answer->profile.total;

    if (selector->through && needs.detail < DETAIL_LINES)
        needs.detail = DETAIL_LINES; /* it may be an inlined function */
    TRY(file_notes_gather(&answer->files, sources, &answer->dictionary, needs.detail));
    name_and_filter(answer, needs);
    return NULL;
}

void answer_deinit(struct answer *answer)
{
    dictionary_deinit(&answer->dictionary);
    profile_deinit(&answer->profile);
    profile_deinit(&answer->hidden);
    array_each (slice, &answer->slices)
        profile_deinit(&slice->profile);
    array_deinit(&answer->slices);
    file_notes_deinit(&answer->files);
    coverage_deinit(&answer->coverage);
}
