/* Where a BPF program follows a runtime config. */
#pragma once

#include "base/python_print.h"
#include "base/runtime_config.h"

enum {
    GLIBC_KEY_COUNT = 32
};

/* All that changes is kept in map memory, where the verifier does not follow each value. */
struct reader_scratch {
    struct runtime_config config;
    __u64 sp, thread_pointer, goroutine_register;

    __u64 thread, frame, cframe;
    __u32 count;
    __u32 unseen; /* the fingerprint of some code that is new, or 0 */
    __u64 last_file, last_file_fingerprint;
    __u64 header[PYTHON_HEADER_BYTES / 8];
    __u64 tail[PYTHON_FINGERPRINT_BYTES / 8];
    __u64 keys[2 * GLIBC_KEY_COUNT];
    __u8 frame_bytes[PYTHON_FRAME_BYTES], code_bytes[PYTHON_CODE_BYTES];

    __u64 stack_top; /* of the stack that the thread is on, if the runtime tells it; or 0 */
    struct runtime_report report;
};
