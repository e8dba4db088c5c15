/* The step from a frame to its caller by a row of unwind rules. */
#pragma once

#include "arch/arch.h"
#include "object/cfi.h"

enum step {
    STEP_TO_CALLER,
    STEP_AT_ROOT,
    STEP_OFF_THE_COPY,
    STEP_FAILED
};

enum step cfi_step(struct machine *machine, const struct cfi_row *row);
