#include "query/fleet_query.h"

#include <inttypes.h>
#include <sys/param.h>

#include "fleet/stacks.h"
#include "fleet/wire.h"

/* Without a series, gaps are found to this part of the window. */
enum {
    USUAL_SLOTS = 200
};

static struct error *check_deadline(const void *deadline)
{
    return query_deadline_check(deadline);
}

/* Rates are the whole fleet's, so a moment counts once however many hosts have it. */
static void note_slot(struct answer *answer, const struct presence_slot *slot, int64_t *reached_ms,
                      bool is_series)
{
    int64_t new_ms = MAX(MIN(slot->recorded_ms, slot->span.until_ms - *reached_ms), 0);
    int64_t recorded_ns =
        kind_is_scanned(answer->kind) ? slot->scanned_ns : slot->recorded_ms * NS_PER_MS;

    *reached_ms = MAX(*reached_ms, slot->span.until_ms);
    coverage_add(&answer->coverage, slot->span, 0);
    answer->recorded_ns += recorded_ns / MAX(slot->recorded_ms, 1) * new_ms;
    answer->longest_period_ns =
        MAX(answer->longest_period_ns, NS_PER_S / (slot->lowest_frequency_hz ?: 1));
    answer->longest_bucket_ms = MAX(answer->longest_bucket_ms, slot->longest_bucket_ms);
    for (size_t counter = 0; counter < COUNTER_COUNT; counter++)
        answer->counters[counter] += slot->counters[counter];
    if (!is_series)
        return;

    struct slice slice = {.span = slot->span, .recorded_ns = recorded_ns};
    profile_init(&slice.profile);
    memcpy(slice.counters, slot->counters, sizeof slice.counters);
    array_push(&answer->slices, slice);
}

static struct error *read_presence(struct session *session, struct conditions *conditions,
                                   struct needs needs, struct answer *answer)
{
    struct span window = answer->selector->window;
    struct presence presence;
    int64_t reached_ms = 0;
    struct error *error = presence_read(
        &presence, session, conditions,
        needs.step_ms ?: MAX((window.until_ms - window.since_ms) / USUAL_SLOTS, MS_PER_S));

    array_each (slot, &presence.slots)
        note_slot(answer, slot, &reached_ms, needs.step_ms);
    answer->hosts = presence.hosts;
    array_deinit(&presence.slots);
    return error;
}

static struct sum_options options_for(const struct answer *answer, struct needs needs)
{
    uint32_t labels = needs.labels ? needs.labels & ALL_LABELS : ALL_LABELS;

    if (kind_is_scanned(answer->kind))
        labels |= LABEL_BIT(LABEL_IOWAIT); /* the envelope reads it */
    else
        labels &= ~LABEL_BIT(LABEL_CAUSE);
    return (struct sum_options){.labels = labels,
                                .without_stacks = needs.without_stacks,
                                .whole = answer->selector->whole,
                                .step_ms = needs.step_ms};
}

static void add_sum(struct answer *answer, const struct sum *sum, uint32_t stack, int64_t step_ms)
{
    bool is_hidden = sum->what % ID_TAGS == ID_HIDDEN_CLASS;
    size_t rank = array_rank(&answer->slices, span.since_ms, (sum->step + 1) * step_ms - 1);

    amount_add(&answer->selected, sum->amount);
    profile_add(is_hidden ? &answer->hidden : &answer->profile, sum->labels, stack, sum->amount);
    if (rank && !is_hidden)
        profile_add(&answer->slices.at[rank - 1].profile, sum->labels, stack, sum->amount);
}

static struct error *read_sums(struct session *session, struct conditions *conditions,
                               struct needs needs, struct answer *answer)
{
    AUTO_FREE uint32_t *stacks = NULL;
    struct sums sums;
    struct error *error =
        sums_read(&sums, session, conditions, options_for(answer, needs), &answer->dictionary)
            ?: stacks_read(session, conditions, &sums, &answer->dictionary, &stacks);

    for (size_t i = 0; stacks && i < sums.rows.count; i++)
        add_sum(answer, &sums.rows.at[i], stacks[i], needs.step_ms);
    answer->pooled_processes = sums.pooled_processes;
    array_deinit(&sums.rows);
    return error;
}

static struct error *ask(struct session *session, struct needs needs, struct answer *answer)
{
    CLEANUP(conditions_deinit) struct conditions conditions;

    TRY(conditions_make(&conditions, session, answer->selector));
    TRY(read_presence(session, &conditions, needs, answer));
    if (!answer->coverage.stretches.count)
        return NULL;

    /* Later buckets may arrive meanwhile, and would count without their time. */
    buffer_printf(
        &conditions.buckets, " AND since_ms < %" PRId64,
        answer->coverage.stretches.at[answer->coverage.stretches.count - 1].span.until_ms);
    return read_sums(session, &conditions, needs, answer);
}

struct error *fleet_query_run(const struct sources *sources, struct needs needs,
                              struct answer *answer)
{
    if (!answer->rights.full)
        return error_create(
            ERROR_PERMISSION,
            "no permission to ask about the fleet (use sudo, or join the group profd)");
    if (!sources->fleet)
        return error_create(ERROR_UNAVAILABLE, "this profd is not part of a fleet (give it a "
                                               "fleet-url, or leave out --fleet)");

    AUTO_SESSION struct session *session =
        session_open(sources->fleet, (struct watchdog){check_deadline, &sources->deadline});
    struct error *error = ask(session, needs, answer);
    if (error && session_lacks_tables(session))
        return error_prefix(error,
                            "no host has shipped to this fleet yet, or a shard lacks its tables");
    if (error && error->code == ERROR_CORRUPT)
        error->code = ERROR_FAILED;
    TRY(error);
    return debug_info_set_gather(&answer->files, (struct debug_info_sources){0},
                                 &answer->dictionary, DETAIL_RECORDED);
}
