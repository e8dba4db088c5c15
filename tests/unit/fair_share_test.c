#include "base/fair_share.h"
#include "unit.h"

static struct fair_share budget;
static char holders[8];

static void evict(void *holder)
{
    *(char *)holder = '-';
    fair_share_release(&budget, holder);
}

/* Checks who is left: each holder shows its owner, or a dash. */
static void claim(char owner, size_t size_bytes, const char *expected)
{
    struct claim wanted = {(uint32_t)owner, size_bytes, holders + strlen(holders)};
    bool fits = fair_share_make_room(&budget, wanted, evict);

    *(char *)wanted.holder = (char)(fits ? owner : '-');
    if (fits)
        fair_share_add(&budget, wanted);
    assert_string_equal(holders, expected);
}

static void the_user_who_has_the_most_gives_way(void **state)
{
    budget = (struct fair_share){.limit_bytes = 100};
    claim('a', 30, "a");
    claim('a', 40, "aa");
    claim('a', 30, "aaa");
    claim('a', 40, "aaa-");
    claim('b', 45, "a---b");
    claim('a', 30, "a---b-");
    claim('c', 90, "a---b--");
    assert_int_equal(budget.used_bytes, 75);
    array_deinit(&budget.claims);
}

GROUP(fair_share, TEST(the_user_who_has_the_most_gives_way))
