/* A roll-up with more addresses than it can keep still knows every function's self time. */
#include "history.h"
#include "profile/debug_info.h"
#include "replay.h"
#include "report/report.h"

enum {
    FUNCTIONS = 300,
    PLACES = 30, /* in each; every third is in an inlined call */
    FUNCTION_BYTES = 256,
    PAGES = 40, /* over an hour, so that blurred frames are rolled up again */
    UNNOTED = FUNCTIONS - 1
};

static uint64_t address_of(uint32_t function, uint32_t place)
{
    return (uint64_t)(function + 1) * FUNCTION_BYTES + place;
}

static void store_debug_info(struct store *store)
{
    AUTO_BUFFER struct buffer packed = {0};
    AUTO_DEBUG_INFO struct debug_info debug_info;

    debug_info_init(&debug_info);
    debug_info_set(&debug_info, PROPERTY_LINES, "binary");
    for (uint32_t id = 0; id < UNNOTED * PLACES; id++) {
        uint32_t function = id / PLACES, place = id % PLACES,
                 file = debug_info_add_string(&debug_info, "a.c");
        AUTO_FREE char *inlined = memory_format("inlined%u", (function + place) % 7);

        array_push(&debug_info.addresses,
                   (struct debug_address){address_of(function, place),
                                          (uint32_t)debug_info.positions.count, place % 3 ? 1 : 2});
        if (place % 3 == 0)
            array_push(
                &debug_info.positions,
                (struct debug_position){debug_info_add_string(&debug_info, inlined), file, 1});
        array_push(&debug_info.positions, (struct debug_position){0, file, 1 + id});
    }
    debug_info_pack(&debug_info, &packed);
    store_submit_debug_info(store, "busy", "busy", &packed, NULL);
}

/* The first function is the heaviest, and so on down. No two have the same caller. */
static void sample_everywhere(struct bucket_writer *bucket_writer)
{
    struct dictionary *dictionary = &bucket_writer->dictionary;
    struct labels labels = {{dictionary_add_task(dictionary, (struct task){.key.pid = 99})}};
    uint32_t code = dictionary_add_code(dictionary, CODE_USER, "busy", "busy");

    for (uint32_t id = 0; id < FUNCTIONS * PLACES; id++) {
        AUTO_FREE char *name = memory_format("f%u", id / PLACES);
        struct frame caller = {id / PLACES, code, dictionary_add_string(dictionary, "main")};
        struct frame leaf = {address_of(id / PLACES, id % PLACES), code,
                             dictionary_add_string(dictionary, name)};
        uint32_t stack =
            dictionary_add_stack(dictionary, 0, dictionary_add_frame(dictionary, caller));

        profile_add(&bucket_writer->bucket.profiles[PROFILE_CPU],
                    dictionary_add_labels(dictionary, &labels),
                    dictionary_add_stack(dictionary, stack, dictionary_add_frame(dictionary, leaf)),
                    (struct amount){1, (uint64_t)(FUNCTIONS - id / PLACES) * NS_PER_MS});
    }
}

static json_t *ask(const struct history *history, const struct report *report, const char *key,
                   const char *value)
{
    AUTO_JSON json_t *params = json_pack(
        "{s:I, s:I, s:[i], s:s}", "since", (json_int_t)HISTORY_EPOCH_MS / MS_PER_S, "until",
        (json_int_t)(HISTORY_EPOCH_MS + MS_PER_HOUR) / MS_PER_S, "pid", 99, key, value);
    json_t *reply = NULL;

    assert_ok(report_run(report, &(struct sources){history->store}, params,
                         (struct rights){.full = true}, &reply));
    return reply;
}

static json_t *self_times(const json_t *top)
{
    json_t *times = json_object(), *row;
    size_t index;

    json_array_foreach (json_object_get(top, "rows"), index, row) {
        if (json_get_number(row, "self_samples"))
            json_object_set(times, json_get_string(row, "function"),
                            json_object_get(row, "self_seconds"));
    }
    return times;
}

static double samples_on_instructions(const json_t *annotation)
{
    double samples = 0;
    size_t index;
    json_t *row;

    json_array_foreach (json_object_get(annotation, "instructions"), index, row)
        samples += json_get_number(row, "samples");
    return samples;
}

static void light_functions_lose_their_addresses_and_no_time(void **state)
{
    AUTO_HISTORY struct history *history =
        history_create((struct store_limits){30 * MS_PER_DAY, 8 * MIB, 1});

    history_start(history);
    store_debug_info(history->store);
    sample_everywhere(&history->bucket_writer);
    history_write(history, 1);

    AUTO_JSON json_t *fine = ask(history, &report_top, "by", "function");
    AUTO_JSON json_t *wanted = self_times(fine);
    assert_false(reply_warns(fine, "folded_stacks"));
    assert_int_equal(json_object_size(wanted), FUNCTIONS + 7);

    history_write(history, PAGES);
    assert_true(history_select("SELECT count(*) FROM dictionaries WHERE level = 2"));

    AUTO_JSON json_t *coarse = ask(history, &report_top, "by", "function");
    AUTO_JSON json_t *found = self_times(coarse);
    assert_true(json_equal(found, wanted));

    AUTO_FREE char *warnings = json_dumps(json_object_get(coarse, "warnings"), 0);
    assert_non_null(strstr(warnings, "no line for"));

    static const struct {
        const char *function;
        bool is_sharp;
    } cases[] = {{"f0", true}, {"f200", true}, {"f298", false}, {"f299", true}};
    each_case (known, cases) {
        AUTO_JSON json_t *reply = ask(history, &report_annotate, "function", known->function);

        assert_int_equal(json_get_number(json_object_get(reply, "function"), "total_samples"),
                         PLACES);
        assert_int_equal(samples_on_instructions(reply), known->is_sharp ? PLACES : 0);
        assert_int_equal(reply_warns(reply, "folded_addresses"), !known->is_sharp);
    }
    history_stop(history);
}

GROUP(blur, TEST(light_functions_lose_their_addresses_and_no_time))
