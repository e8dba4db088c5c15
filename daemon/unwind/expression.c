#include "unwind/expression.h"

#include <dwarf.h>

enum {
    MAX_DEPTH = 16
};

/* Any fault fails `code`, which ends the evaluation. */
struct evaluation {
    struct machine *machine;
    struct cursor code;
    uint64_t stack[MAX_DEPTH];
    size_t depth;
};

static void push(struct evaluation *state, uint64_t value)
{
    if (state->depth < MAX_DEPTH)
        state->stack[state->depth++] = value;
    else
        cursor_fail(&state->code);
}

static uint64_t pop(struct evaluation *state)
{
    if (state->depth > 0)
        return state->stack[--state->depth];
    cursor_fail(&state->code);
    return 0;
}

static bool read_constant(struct cursor *code, uint8_t opcode, uint64_t *value)
{
    /* clang-format off */
    switch (opcode) {
    case DW_OP_lit0 ... DW_OP_lit31: *value = opcode - DW_OP_lit0; return true;
    case DW_OP_const1u: *value = cursor_read(code, uint8_t); return true;
    case DW_OP_const1s: *value = (uint64_t)cursor_read(code, int8_t); return true;
    case DW_OP_const2u: *value = cursor_read(code, uint16_t); return true;
    case DW_OP_const2s: *value = (uint64_t)cursor_read(code, int16_t); return true;
    case DW_OP_const4u: *value = cursor_read(code, uint32_t); return true;
    case DW_OP_const4s: *value = (uint64_t)cursor_read(code, int32_t); return true;
    case DW_OP_const8u:
    case DW_OP_const8s: *value = cursor_read(code, uint64_t); return true;
    case DW_OP_constu:
    case DW_OP_consts: *value = cursor_leb(code, opcode == DW_OP_consts); return true;
    default: return false;
    }
    /* clang-format on */
}

static bool combine(uint8_t opcode, uint64_t a, uint64_t b, uint64_t *value)
{
    /* clang-format off */
    switch (opcode) {
    case DW_OP_plus: *value = a + b; return true;
    case DW_OP_minus: *value = a - b; return true;
    case DW_OP_mul: *value = a * b; return true;
    case DW_OP_and: *value = a & b; return true;
    case DW_OP_or: *value = a | b; return true;
    case DW_OP_xor: *value = a ^ b; return true;
    case DW_OP_shl: *value = b < 64 ? a << b : 0; return true;
    case DW_OP_shr: *value = b < 64 ? a >> b : 0; return true;
    case DW_OP_eq: *value = a == b; return true;
    case DW_OP_ne: *value = a != b; return true;
    case DW_OP_ge: *value = (int64_t)a >= (int64_t)b; return true;
    case DW_OP_gt: *value = (int64_t)a > (int64_t)b; return true;
    case DW_OP_le: *value = (int64_t)a <= (int64_t)b; return true;
    case DW_OP_lt: *value = (int64_t)a < (int64_t)b; return true;
    default: return false;
    }
    /* clang-format on */
}

static bool execute(struct evaluation *state, uint8_t opcode)
{
    uint64_t value = 0;
    bool ok = true;

    if (opcode == DW_OP_drop) {
        pop(state);
        return true;
    }
    if (opcode >= DW_OP_breg0 && opcode <= DW_OP_breg31) {
        ok = machine_get(state->machine, opcode - DW_OP_breg0, &value);
        value += cursor_leb(&state->code, true);
    } else if (opcode == DW_OP_deref) {
        ok = machine_load(state->machine, pop(state), &value);
    } else if (opcode == DW_OP_plus_uconst) {
        value = pop(state) + cursor_uleb(&state->code);
    } else if (opcode == DW_OP_dup) {
        value = pop(state);
        push(state, value);
    } else if (!read_constant(&state->code, opcode, &value)) {
        uint64_t right = pop(state);

        ok = combine(opcode, pop(state), right, &value);
    }
    push(state, value);
    return ok;
}

bool expression_evaluate(struct machine *machine, struct cursor code, const uint64_t *initial,
                         uint64_t *result)
{
    struct evaluation state = {.machine = machine, .code = code};

    if (code.left == 0)
        return false;
    if (initial)
        push(&state, *initial);
    while (state.code.left) {
        if (!execute(&state, cursor_read(&state.code, uint8_t)))
            return false;
    }
    *result = pop(&state);
    return !state.code.failed;
}
