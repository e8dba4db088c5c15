/* What a language runtime needs the BPF programs to read at a sample's own instant, and what they
 * report back. All of it is plain data, which BPF programs include too. */
#pragma once

#include <linux/types.h>

enum runtime_kind {
    RUNTIME_NONE,
    RUNTIME_PYTHON,
    RUNTIME_GO
};

/* Addresses in the process, and offsets into CPython's structs. */
struct python_config {
    __u64 interpreters; /* holds the first */
    __u64 code_type;

    __u16 first_thread;
    __u16 next_thread, thread_id, current_frame;

    /* Up to 3.12, a thread points to the current frame through a struct on the C stack. */
    __u16 has_cframe, cframe_frame;
    /* 3.11 has no frame of its own for an entry from C: it marks the next, and chains those
     * structs.
     */
    __u16 marks_entries, cframe_previous;

    __u16 frame_code, frame_previous, frame_instruction;
    __u16 frame_owner; /* or the mark */
    __u16 code_name, code_file, code_lines, code_first_line, code_instructions;
    __u16 ascii_bytes; /* the size of a plain string's header */
};

struct go_config {
    __s32 tls_offset; /* of the running goroutine, from the thread pointer; 0 if it is not known */
    __u32 m_curg;
};

struct runtime_config {
    __u64 start_ns; /* with the exec count, which program of its pid it is for */
    __u32 exec_count;
    __u32 kind;
    union {
        struct python_config python;
        struct go_config go;
    };
};

enum {
    PYTHON_MAX_FRAMES = 1024,
    GO_COPY_PAGES = 5,
    GO_PAGE_BYTES = 4096,
};

struct python_frame {
    __u64 code;
    __u64 fingerprint;
    __s32 offset; /* of its instruction, in bytes; negative before the first */

    /* In the outermost frame that one call of the interpreter's loop runs: a place in that call's
     * native frame, as 1 plus its distance above the stack pointer. Otherwise 0. */
    __u32 anchor;
};

struct go_stack {
    __u64 low, high;
    __u64 saved_sp, saved_pc; /* where the thread last left it */
};

/* Only as much of it is sent as `size_bytes` says. */
struct runtime_report {
    __u64 zero; /* tells it from a sample, which starts with its time */
    __u32 cpu;
    __u32 size_bytes;
    __u32 kind;
    __u32 is_partial;
    union {
        struct python_frame frames[PYTHON_MAX_FRAMES]; /* leaf first */
        struct {
            struct go_stack system, goroutine; /* the second is all 0 if there is none */

            /* Of the one that the thread is not on. */
            __u64 copy_address;
            __u8 copy[GO_COPY_PAGES * GO_PAGE_BYTES];
        } go;
    };
};
