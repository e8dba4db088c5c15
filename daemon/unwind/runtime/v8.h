/* Many of V8's built-in functions run without a frame, in that of the JavaScript function that
 * called them. Following the frame pointer from one would leave that function out. */
#pragma once

#include "base/table.h"
#include "unwind/machine.h"
#include "unwind/unwind.h"

struct v8_builtins {
    struct table sites;
};

void v8_builtins_init(struct v8_builtins *builtins);
void v8_builtins_deinit(struct v8_builtins *builtins);

enum v8_frame {
    V8_FRAME_IS_OWN,
    V8_FRAME_IS_CALLERS,
    V8_FRAME_IS_EITHER, /* no symbol says where the function starts */
};

/* Whose frame the frame pointer shows, for a thread that was interrupted in a built-in function. */
enum v8_frame v8_builtins_frame(struct v8_builtins *builtins, struct location here,
                                struct machine machine);
