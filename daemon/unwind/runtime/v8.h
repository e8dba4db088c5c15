/* Many of V8's built-in functions run without a frame, in that of the JavaScript function that
 * called them. Following the frame pointer from one would leave that function out. */
#pragma once

#include <stdbool.h>

#include "base/table.h"
#include "unwind/machine.h"
#include "unwind/unwind.h"

struct v8_builtins {
    struct table sites;
};

void v8_builtins_init(struct v8_builtins *builtins);
void v8_builtins_deinit(struct v8_builtins *builtins);

/* Of a thread that was interrupted in a built-in function. False if that is not known. */
bool v8_builtins_is_frameless(struct v8_builtins *builtins, struct location here,
                              struct machine machine);
