#include "unwind/calls.h"

enum {
    NEAR_BYTES = 16 * 1024,
    FRAMES_CHECKED = 4
};

/* 0 if the call is indirect, or cannot be read. */
static uint64_t target_of(const struct location *caller)
{
    struct code_before code;
    uint64_t target = 0;

    if (caller->object && object_read_before(caller->object, caller->address + 1, &code))
        arch_ends_in_call(&code, &target);
    return target;
}

/* Whether a direct call goes into the same stretch of code without rules. */
static bool enters_stretch(const struct location *caller, const struct location *bare)
{
    uint64_t target = target_of(caller);

    return target && caller->object == bare->object && bare->address - target < NEAR_BYTES &&
           object_lacks_rules(bare->object, target, bare->address);
}

/* Stubs, and clone's last instructions, are known to keep their return address on top. They are
 * often reached by a jump, so the call may name another function. */
static bool is_known_shallow(const struct location *bare)
{
    struct code_before code;

    return object_is_stub(bare->object, bare->address) ||
           (object_read_before(bare->object, bare->address, &code) && arch_ends_in_clone(&code));
}

bool calls_bear_out_inference(const struct unwound_frame *frames, size_t count)
{
    const struct location *bare = &frames[0].location, *caller = &frames[1].location;
    uint64_t target = target_of(caller);

    if (is_known_shallow(bare) || enters_stretch(caller, bare))
        return true;

    /* A stale chain joins the live one at the true caller, whose call then gives it away. */
    for (size_t i = 2; i < count && i <= FRAMES_CHECKED; i++) {
        if (enters_stretch(&frames[i].location, bare))
            return false;
    }
    if (target)
        return caller->object != bare->object && object_is_plt(caller->object, target);
    return count > 2 && target_of(&frames[2].location) != 0;
}

bool calls_can_lead_to(const struct location *caller, const struct location *callee)
{
    uint64_t target = target_of(caller);

    return !target || object_is_plt(caller->object, target) ||
           (caller->object == callee->object &&
            object_starts_function(callee->object, target, callee->address));
}
