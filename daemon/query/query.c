#include "query/query.h"

#include "base/memory_budget.h"
#include "query/fleet_query.h"
#include "query/reading.h"
#include "symbol/naming.h"

/* About ten minutes of a busy 16-CPU host. */
#define USUAL_BUDGET_BYTES (4 * MIB)
#define COMPARISON_BUDGET_BYTES (16 * MIB)
#define SLACK_PARTS 100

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

/* Without debug info, nothing tells the addresses of a function apart, and most files have none.
 * Joining them as they are read leaves far fewer frames and stacks. */
struct shortcut {
    struct joiner joiner;
    const struct dictionary *dictionary;
    struct store_reader *reader;
    enum detail detail;
};

static void shortcut_deinit(struct shortcut *shortcut)
{
    joiner_deinit(&shortcut->joiner);
    store_reader_close(shortcut->reader);
}

static bool tells_addresses_apart(const struct debug_info *debug_info)
{
    return debug_info->properties[PROPERTY_LINES] || debug_info->functions.count ||
           debug_info->positions.count;
}

static bool may_join(void *self, uint32_t id)
{
    struct shortcut *shortcut = self;
    const struct code *code = dictionary_code(shortcut->dictionary, id);
    AUTO_BUFFER struct buffer packed = {0};
    AUTO_DEBUG_INFO struct debug_info debug_info = {0};

    if (code->kind != CODE_USER || shortcut->detail == DETAIL_RECORDED)
        return code->kind != CODE_CUT;
    return !error_dismiss(store_read_debug_info(
               shortcut->reader, dictionary_string(shortcut->dictionary, code->identity),
               &packed)) &&
           debug_info_unpack(&debug_info, &packed) && !tells_addresses_apart(&debug_info);
}

/* The question itself may lead to debug info being found. */
static bool has_joined_wrongly(const struct joiner *joiner, const struct debug_info_set *files)
{
    for (size_t code = 0; code < joiner->joins.count; code++) {
        if (joiner->joins.at[code] && tells_addresses_apart(&files->by_code.at[code]))
            return true;
    }
    return false;
}

static void answer_init(struct answer *answer, const struct selector *selector,
                        struct rights rights)
{
    *answer = (struct answer){.selector = selector, .rights = rights, .kind = selector->kind};
    dictionary_init(&answer->dictionary);
    profile_init(&answer->profile);
    profile_init(&answer->hidden);
}

static void start_again(struct answer *answer, struct joiner *joiner)
{
    answer_deinit(answer);
    answer_init(answer, answer->selector, answer->rights);
    if (joiner)
        joiner_deinit(joiner);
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
                                        struct joiner *joiner, struct answer *answer)
{
    AUTO_ARRAY dictionary_ids avoided = {0};

    options.damaged = &avoided;
    for (int tries = 1;; tries++) {
        size_t known = avoided.count;

        TRY(reading_run(sources, options, recent, needs, joiner, answer));
        array_each (id, &answer->damaged_dictionaries) {
            if (!plan_avoids(options, *id))
                array_push(&avoided, *id);
        }
        if (avoided.count == known || tries == LEVEL_COUNT)
            return NULL;

        struct coverage before = {.damaged = answer->coverage.damaged};
        answer->coverage.damaged.at = NULL;
        start_again(answer, joiner);
        answer->coverage = before;
    }
}

static struct error *gather(const struct sources *sources, struct needs needs,
                            struct joiner *joiner, struct answer *answer)
{
    const struct selector *selector = answer->selector;
    CLEANUP(packed_buckets_deinit) packed_buckets recent = {0};
    struct plan_options options = {.window = selector->window,
                                   .budget_bytes = selector->whole  ? UINT64_MAX
                                                   : needs.compares ? COMPARISON_BUDGET_BYTES
                                                                    : USUAL_BUDGET_BYTES,
                                   .step_ms = needs.step_ms};

    /* The fine buckets at a day's ends would take as long as all that lies between. */
    if (!needs.compares && !needs.step_ms)
        options.slack_ms = (selector->window.until_ms - selector->window.since_ms) / SLACK_PARTS;

    bool lacks_present = sources->recorder && !recorder_list_recent(sources->recorder, &recent);
    TRY(read_around_damage(sources, options, &recent, needs, joiner, answer));
    finish_coverage(answer);
    answer->lacks_present = lacks_present;
    answer->selected = answer->profile.total;
    return debug_info_set_gather(&answer->files,
                                 (struct debug_info_sources){sources->store, sources->symbolizer},
                                 &answer->dictionary, needs.detail);
}

struct error *query_run(const struct sources *sources, const struct selector *selector,
                        struct rights rights, struct needs needs, struct answer *answer)
{
    answer_init(answer, selector, rights);
    if (selector->fleet) {
        TRY(fleet_query_run(sources, needs, answer));
        finish_coverage(answer);
        return memory_budget_check(answer_report_bytes(answer));
    }
    if (selector->tags)
        return error_create(ERROR_INVALID, "--label chooses among a fleet's hosts (add --fleet)");
    if (selector->through && needs.detail < DETAIL_LINES)
        needs.detail = DETAIL_LINES; /* it may be an inlined function */

    CLEANUP(shortcut_deinit)
    struct shortcut shortcut = {.joiner = JOINER_ASKING(may_join, &shortcut),
                                .dictionary = &answer->dictionary,
                                .reader = store_reader_open(sources->store),
                                .detail = needs.detail};
    bool joins = needs.only_sums && needs.detail != DETAIL_ADDRESSES;

    TRY(gather(sources, needs, joins ? &shortcut.joiner : NULL, answer));
    if (has_joined_wrongly(&shortcut.joiner, &answer->files)) {
        start_again(answer, NULL);
        TRY(gather(sources, needs, NULL, answer));
    }
    TRY(memory_budget_check(answer_report_bytes(answer)));
    name_and_filter(answer, needs);
    TRY(query_deadline_check(&sources->deadline));
    return memory_budget_check(answer_report_bytes(answer));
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
