/* A reply's rows end where its memory does, and it says so. */
#include "replay.h"
#include "report/common/list.h"

/* Each row has the same frames, which are a MiB of text. */
static json_t *reply_of(uint32_t total_rows, const json_t *params)
{
    AUTO_FREE char *name = memset(memory_alloc(MIB + 1, 1), 'f', MIB);
    AUTO_JSON json_t *frames = json_pack("[{s:s}]", "function", name);
    json_t *reply = json_pack("{s:[]}", "warnings");
    struct report_list list = report_list_begin(reply, "rows", params, total_rows);
    struct memory_budget *budget = memory_budget_create(256 * MIB);
    struct memory_account account;

    memory_account_enter(&account, budget);
    for (uint32_t i = 0; i < list.count; i++)
        report_list_add(&list, json_pack("{s:O}", "frames", frames));
    memory_account_leave(&account);
    memory_account_close(&account);
    memory_budget_destroy(budget);
    return reply;
}

/* Seven eighths of the budget can be used, and text may take half of that. */
static void rows_that_do_not_fit_are_left_out_with_a_warning(void **state)
{
    AUTO_JSON json_t *reply = reply_of(1000, NULL);

    assert_int_equal(json_array_size(json_object_get(reply, "rows")), 112);
    assert_int_equal(json_get_number(reply, "total_rows"), 1000);
    assert_non_null(strstr(reply_warning(reply, "cut_reply") ?: "", "112 of 1000"));
}

static void a_limit_that_fits_is_no_cause_for_one(void **state)
{
    AUTO_JSON json_t *params = json_pack("{s:i}", "limit", 112);
    AUTO_JSON json_t *reply = reply_of(1000, params);

    assert_int_equal(json_array_size(json_object_get(reply, "rows")), 112);
    assert_false(reply_warns(reply, "cut_reply"));
}

GROUP(list, TEST(rows_that_do_not_fit_are_left_out_with_a_warning),
      TEST(a_limit_that_fits_is_no_cause_for_one))
