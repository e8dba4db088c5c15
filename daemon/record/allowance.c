#include "record/allowance.h"

#include <sys/param.h>

#include "protocol/units.h"

#define LONGEST_NS (3600 * NS_PER_S)
#define ALLOWANCE_NS (300 * NS_PER_S)

enum {
    ORDINARY_MAX_HZ = 999,
    WAIT_PER_USE = LONGEST_NS / ALLOWANCE_NS
};

void allowances_deinit(struct allowances *allowances)
{
    array_deinit(&allowances->debts);
}

static int64_t owed_ns(const struct allowances *allowances, uint32_t uid, int64_t now_ns)
{
    array_each (debt, &allowances->debts) {
        if (debt->uid == uid)
            return MAX(debt->whole_ns - now_ns, 0) / WAIT_PER_USE;
    }
    return 0;
}

struct error *allowances_check(const struct allowances *allowances, struct rights rights,
                               unsigned frequency_hz, int64_t now_ns, int64_t paid_ns,
                               int64_t *duration_ns)
{
    int64_t left_ns =
        rights.full
            ? LONGEST_NS
            : MIN(ALLOWANCE_NS - owed_ns(allowances, rights.uid, now_ns) + paid_ns, ALLOWANCE_NS);

    *duration_ns = *duration_ns ?: MAX(left_ns, NS_PER_S);
    if (!rights.full && frequency_hz > ORDINARY_MAX_HZ)
        return error_create(ERROR_LIMIT,
                            "an ordinary user's burst may run at %d Hz at most (lower "
                            "--frequency, or use sudo)",
                            ORDINARY_MAX_HZ);
    if (*duration_ns <= left_ns)
        return NULL;
    if (rights.full)
        return error_create(ERROR_LIMIT, "a burst may last an hour at most (lower --for)");
    return error_create(ERROR_LIMIT,
                        "an ordinary user may burst for 5 minutes in an hour, and you have %s left "
                        "(lower --for, wait, or use sudo)",
                        units_format_duration(left_ns / NS_PER_S * MS_PER_S).text);
}

void allowances_spend(struct allowances *allowances, struct rights rights, int64_t duration_ns,
                      int64_t now_ns)
{
    if (rights.full)
        return;

    int64_t debt_ns = owed_ns(allowances, rights.uid, now_ns) + duration_ns;
    for (size_t i = allowances->debts.count; i-- > 0;) {
        if (allowances->debts.at[i].uid == rights.uid || allowances->debts.at[i].whole_ns <= now_ns)
            array_remove(&allowances->debts, i);
    }
    array_push(&allowances->debts, (struct debt){rights.uid, now_ns + debt_ns * WAIT_PER_USE});
}
