#include "query/fleet_query.h"

#include <math.h>
#include <sys/param.h>

#include "base/memory_budget.h"
#include "fleet/stacks.h"

/* Without a series, gaps are found to this part of the window. */
enum {
    USUAL_SLOTS = 200
};

static struct error *check_deadline(const void *deadline)
{
    return query_deadline_check(deadline);
}

/* Rates are the whole fleet's, so a moment counts once however many hosts have it. */
static void note_slot(struct answer *answer, const struct presence_slot *slot, bool is_series)
{
    int64_t recorded_ns =
        kind_is_scanned(answer->kind) ? slot->scanned_ns : slot->recorded_ms * NS_PER_MS;

    coverage_add(&answer->coverage, slot->span, 0);
    answer->recorded_ns += recorded_ns / MAX(slot->recorded_ms, 1) * slot->new_ms;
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

static struct sum_options options_for(const struct answer *answer, struct needs needs,
                                      const struct presence *presence)
{
    const struct selector *selector = answer->selector;
    uint32_t labels = needs.labels ? needs.labels & ALL_LABELS : ALL_LABELS;
    bool is_by_process =
        selector->values[SELECT_PID] || (labels & LABEL_BIT(LABEL_TASK) && needs.without_stacks);

    if (kind_is_scanned(answer->kind))
        labels |= LABEL_BIT(LABEL_IOWAIT); /* the envelope reads it */
    else
        labels &= ~(LABEL_BIT(LABEL_CAUSE) | LABEL_BIT(LABEL_EPISODE));

    /* Thinned rows have neither a process's total nor a wait's length. And that a host was absent
     * says nothing about when one of its processes ran, or a burst. */
    return (struct sum_options){
        .labels = labels,
        .without_stacks = needs.without_stacks,
        .whole = selector->whole,
        .takes_thinned_rows = presence->has_thinned_rows && !selector->whole && !is_by_process &&
                              !selector->values[SELECT_THREAD] &&
                              !(labels & LABEL_BIT(LABEL_EPISODE)),
        .tells_absent_hosts = presence->absences.count && presence->part_missed > 0 &&
                              !is_by_process && kind_is_time(answer->kind),
        .step_ms = needs.step_ms};
}

static bool is_hidden(const struct sum *sum)
{
    return sum->what % ID_TAGS == ID_HIDDEN_CLASS;
}

static void add_sum(struct answer *answer, const struct sum *sum, uint32_t stack, int64_t step_ms)
{
    size_t rank = array_rank(&answer->slices, span.since_ms, (sum->step + 1) * step_ms - 1);

    amount_add(&answer->selected, sum->amount);
    profile_add(is_hidden(sum) ? &answer->hidden : &answer->profile, sum->labels, stack,
                sum->amount);
    if (rank && !is_hidden(sum))
        profile_add(&answer->slices.at[rank - 1].profile, sum->labels, stack, sum->amount);
}

/* What an absent host did in all the time that it has shipped. */
struct shipped_row {
    struct {
        struct row_key row;
        uint32_t host, is_hidden;
    } key;
    struct amount amount;
};

static struct absence *find_absence(const struct answer *answer, const struct presence *presence,
                                    uint32_t host)
{
    return host ? presence_find_absence(presence, dictionary_string(&answer->dictionary, host))
                : NULL;
}

static uint64_t scale_weight(uint64_t weight, double factor, uint64_t total)
{
    return (uint64_t)fmin((double)weight * factor, (double)(INT64_MAX - total) / 2);
}

/* Takes the host to have done the same in the rest. That adds no samples, and makes no wait longer.
 */
static void add_estimate(struct answer *answer, const struct presence *presence,
                         const struct shipped_row *shipped)
{
    const struct absence *absence = find_absence(answer, presence, shipped->key.host);
    struct labels labels = *dictionary_labels(&answer->dictionary, shipped->key.row.labels);

    labels.of[LABEL_EPISODE] = 0;

    uint32_t id = dictionary_add_labels(&answer->dictionary, &labels),
             stack = shipped->key.row.stack;
    double per_ms = presence->part_missed / (double)absence->recorded_ms;
    double factor = per_ms * (double)(presence->recorded_ms - absence->recorded_ms);
    struct amount more = {.weight =
                              scale_weight(shipped->amount.weight, factor, answer->selected.weight),
                          .variance = shipped->amount.variance * factor * (factor + 2)};

    answer->estimated_weight += more.weight;
    amount_add(&answer->selected, more);
    profile_add(shipped->key.is_hidden ? &answer->hidden : &answer->profile, id, stack, more);
    for (size_t slot = 0; slot < absence->by_slot.count && !shipped->key.is_hidden; slot++) {
        int64_t absent_ms = presence->slots.at[slot].recorded_ms - absence->by_slot.at[slot];
        struct profile *profile = &answer->slices.at[slot].profile;

        if (absent_ms > 0)
            profile_add(profile, id, stack,
                        (struct amount){.weight = scale_weight(shipped->amount.weight,
                                                               per_ms * (double)absent_ms,
                                                               profile->total.weight)});
    }
}

static void add_sums(struct answer *answer, struct needs needs, const struct presence *presence,
                     const struct sums *sums, const uint32_t *stacks)
{
    AUTO_TABLE struct table shipped = TABLE_BY_KEY(struct shipped_row);
    bool is_exact = answer_is_exact_for(answer, needs);

    for (size_t i = 0; i < sums->rows.count; i++) {
        struct sum sum = sums->rows.at[i];
        struct shipped_row wanted = {
            .key = {{sum.labels, stacks[i]}, sum.absent_host, is_hidden(&sum)}};

        if (sums->are_thinned)
            sum.amount =
                answer_note_thinned(answer, sum.amount, needs.compares ? UINT64_MAX : 0, is_exact);
        add_sum(answer, &sum, stacks[i], needs.step_ms);

        struct absence *absence = find_absence(answer, presence, sum.absent_host);
        if (!absence)
            continue;
        presence_note_shipped(presence, absence, sum.until_ms);
        amount_add(&((struct shipped_row *)table_ensure(&shipped, &wanted.key))->amount,
                   sum.amount);
    }
    table_each (const struct shipped_row, row, &shipped) {
        if (memory_budget_allows(0))
            add_estimate(answer, presence, row);
    }
}

static struct error *read_sums(struct session *session, struct conditions *conditions,
                               struct needs needs, const struct presence *presence,
                               struct answer *answer)
{
    AUTO_FREE uint32_t *stacks = NULL;
    struct sums sums;
    struct error *error =
        sums_read(&sums, session, conditions, options_for(answer, needs, presence),
                  &answer->dictionary)
            ?: stacks_read(session, conditions, &sums, needs.detail == DETAIL_ADDRESSES,
                           &answer->dictionary, &stacks);

    if (!error)
        add_sums(answer, needs, presence, &sums, stacks);
    answer->processes = sums.processes;
    answer->weight_unit = sums.weight_unit;
    array_deinit(&sums.rows);
    return error;
}

static struct error *ask(struct session *session, struct needs needs, struct answer *answer)
{
    struct span window = answer->selector->window;
    CLEANUP(conditions_deinit) struct conditions conditions;
    CLEANUP(presence_deinit) struct presence presence = {0};

    TRY(conditions_make(&conditions, session, answer->selector));
    TRY(presence_read(&presence, session, &conditions,
                      needs.step_ms
                          ?: MAX((window.until_ms - window.since_ms) / USUAL_SLOTS, MS_PER_S),
                      needs.step_ms));
    array_each (slot, &presence.slots)
        note_slot(answer, slot, needs.step_ms);
    answer->hosts = presence.hosts;
    return answer->coverage.stretches.count
               ? read_sums(session, &conditions, needs, &presence, answer)
               : NULL;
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
    debug_info_set_extend(&answer->files, &answer->dictionary);
    if (needs.frame_keys)
        frame_sums_add_profile(&answer->frame_sums, &answer->dictionary, &answer->profile);
    if (!needs.without_stacks)
        missing_frames_add_profile(&answer->missing_frames, &answer->dictionary, &answer->profile);
    return NULL;
}
