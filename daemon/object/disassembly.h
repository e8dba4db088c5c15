/* Machine code, one instruction at a time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum instruction_flow {
    FLOW_ON,
    FLOW_JUMP,
    FLOW_CALL,
    FLOW_SYSCALL
};

struct instruction {
    uint64_t address;
    uint32_t size_bytes;
    enum instruction_flow flow;
    bool is_direct;      /* it jumps to `target`, or calls it */
    uint64_t target;     /* otherwise where in memory it finds that, or 0 */
    const char *slow_as; /* "load", "divide" and so on, if it can take long; or NULL */
};

struct machine_code {
    const uint8_t *bytes;
    size_t size_bytes;
    uint64_t address;
    bool is_32_bit;
};

enum syntax {
    SYNTAX_ATT,
    SYNTAX_INTEL
};

enum {
    INSTRUCTION_TEXT_SIZE = 160
};

/* Steps over one instruction, or returns false at the end. A byte that starts none counts as one.
 */
bool disassembly_next(struct machine_code *code, struct instruction *instruction,
                      enum syntax syntax, char text[INSTRUCTION_TEXT_SIZE]);

/* The same, but faster for lack of the text and `slow_as`. */
bool disassembly_skim(struct machine_code *code, struct instruction *instruction);

enum frame_state {
    FRAME_IS_SET_UP, /* or nothing says otherwise */
    FRAME_IS_ABSENT, /* the return address is on top of the stack */
    FRAME_IS_PUSHED, /* the caller's frame pointer is, and that is below it */
};

/* For a function that keeps a frame pointer, by the instructions that it is about to run. */
enum frame_state disassembly_frame_state(struct machine_code ahead);
