#include "record/burst/burst_quota.h"

#include <sys/param.h>

#include "protocol/units.h"

#define LONGEST_NS (3600 * NS_PER_S)
#define QUOTA_NS (300 * NS_PER_S)

enum {
    ORDINARY_MAX_HZ = 999,
    WAIT_PER_USE = LONGEST_NS / QUOTA_NS
};

void burst_quota_deinit(struct burst_quota *quota)
{
    array_deinit(&quota->debts);
}

static int64_t owed_ns(const struct burst_quota *quota, uint32_t uid, int64_t now_ns)
{
    array_each (debt, &quota->debts) {
        if (debt->uid == uid)
            return MAX(debt->whole_ns - now_ns, 0) / WAIT_PER_USE;
    }
    return 0;
}

struct error *burst_quota_check(const struct burst_quota *quota, struct rights rights,
                                unsigned frequency_hz, int64_t now_ns, int64_t paid_ns,
                                int64_t *duration_ns)
{
    int64_t left_ns = rights.full
                          ? LONGEST_NS
                          : MIN(QUOTA_NS - owed_ns(quota, rights.uid, now_ns) + paid_ns, QUOTA_NS);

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

void burst_quota_spend(struct burst_quota *quota, struct rights rights, int64_t duration_ns,
                       int64_t now_ns)
{
    if (rights.full)
        return;

    int64_t debt_ns = owed_ns(quota, rights.uid, now_ns) + duration_ns;
    for (size_t i = quota->debts.count; i-- > 0;) {
        if (quota->debts.at[i].uid == rights.uid || quota->debts.at[i].whole_ns <= now_ns)
            array_remove(&quota->debts, i);
    }
    array_push(&quota->debts, (struct debt){rights.uid, now_ns + debt_ns * WAIT_PER_USE});
}
