/* From the label that a runtime gives its JIT code to the function's name as its author knows it.
 */
#pragma once

#include "base/buffer.h"
#include "unwind/unwind.h"

/* Sets the frame's function, and its file and line if the label has them. They point into `room`.
 */
void jit_label_read(const char *label, bool is_java, struct buffer *room,
                    struct runtime_frame *frame);
