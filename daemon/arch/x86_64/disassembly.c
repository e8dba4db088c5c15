/* Decodes x86 code with Zydis. */
#include "arch/arch.h"

#include <Zydis/Zydis.h>
#include <stdio.h>
#include <string.h>

static const char *slowness_of(const ZydisDecodedInstruction *decoded,
                               const ZydisDecodedOperand *operands)
{
    const char *mnemonic = ZydisMnemonicGetString(decoded->mnemonic);
    ZydisInstructionCategory category = decoded->meta.category;
    bool loads = false;

    for (size_t i = 0; i < decoded->operand_count_visible; i++)
        loads |= operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY &&
                 operands[i].mem.type != ZYDIS_MEMOP_TYPE_AGEN &&
                 (operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_READ);

    if (strstr(mnemonic, "div"))
        return "divide";
    if (strstr(mnemonic, "sqrt") && !strstr(mnemonic, "rsqrt"))
        return "square root";
    if ((decoded->attributes & ZYDIS_ATTRIB_HAS_LOCK) ||
        (decoded->mnemonic == ZYDIS_MNEMONIC_XCHG && loads))
        return "atomic operation";
    if (decoded->mnemonic == ZYDIS_MNEMONIC_PAUSE)
        return "pause";
    if (decoded->mnemonic == ZYDIS_MNEMONIC_RDTSC || decoded->mnemonic == ZYDIS_MNEMONIC_RDTSCP)
        return "clock read";
    if (category == ZYDIS_CATEGORY_SYSCALL)
        return "system call";
    /* What follows a call was reached by a return, and padding loads nothing. */
    return loads && category != ZYDIS_CATEGORY_CALL && category != ZYDIS_CATEGORY_UNCOND_BR &&
                   category != ZYDIS_CATEGORY_WIDENOP && category != ZYDIS_CATEGORY_PREFETCH
               ? "load"
               : NULL;
}

static enum instruction_flow flow_of(const ZydisDecodedInstruction *decoded)
{
    switch (decoded->meta.category) {
    case ZYDIS_CATEGORY_SYSCALL:
        return FLOW_SYSCALL;
    case ZYDIS_CATEGORY_CALL:
        return FLOW_CALL;
    case ZYDIS_CATEGORY_COND_BR:
    case ZYDIS_CATEGORY_UNCOND_BR:
        return FLOW_JUMP;
    default:
        return FLOW_ON;
    }
}

static void find_target(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *operand,
                        struct instruction *instruction)
{
    ZyanU64 target;

    if (decoded->operand_count_visible &&
        ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(decoded, operand, instruction->address, &target))) {
        instruction->target = target;
        instruction->is_direct = operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    }
}

/* Zydis leaves out the star by which AT&T syntax tells "call *0x10" from "call 0x10". */
static void mark_indirect(const ZydisDecodedInstruction *decoded, char *text)
{
    const char *mnemonic = strstr(text, ZydisMnemonicGetString(decoded->mnemonic));
    char *space = mnemonic ? strchr(mnemonic, ' ') : NULL;

    if (!space || space[1] == '*' || strlen(text) + 2 > INSTRUCTION_TEXT_SIZE)
        return;
    memmove(space + 1, space, strlen(space) + 1);
    space[1] = '*';
}

static void format(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *operands,
                   uint64_t address, enum syntax syntax, char *text)
{
    static const ZyanUPointer settings[][2] = {
        {ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE},
        {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_ADDR_PADDING_RELATIVE, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_IMM_PADDING, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL, ZYAN_TRUE},
    };
    ZydisFormatter formatter;

    ZydisFormatterInit(&formatter, syntax == SYNTAX_ATT ? ZYDIS_FORMATTER_STYLE_ATT
                                                        : ZYDIS_FORMATTER_STYLE_INTEL);
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++)
        ZydisFormatterSetProperty(&formatter, (ZydisFormatterProperty)settings[i][0],
                                  settings[i][1]);
    ZydisFormatterFormatInstruction(&formatter, decoded, operands, decoded->operand_count_visible,
                                    text, INSTRUCTION_TEXT_SIZE, address, NULL);
    if (syntax == SYNTAX_ATT && operands[0].type != ZYDIS_OPERAND_TYPE_IMMEDIATE &&
        (decoded->mnemonic == ZYDIS_MNEMONIC_CALL || decoded->mnemonic == ZYDIS_MNEMONIC_JMP))
        mark_indirect(decoded, text);
}

/* A skim decodes the operands of a branch alone. Returns whether they were decoded. */
static bool step(struct machine_code *code, struct instruction *instruction, bool is_skim,
                 ZydisDecodedInstruction *decoded, ZydisDecodedOperand *operands)
{
    ZydisDecoderContext context;
    ZydisDecoder decoder;
    bool has_operands = false;

    ZydisDecoderInit(
        &decoder, code->is_32_bit ? ZYDIS_MACHINE_MODE_LONG_COMPAT_32 : ZYDIS_MACHINE_MODE_LONG_64,
        code->is_32_bit ? ZYDIS_STACK_WIDTH_32 : ZYDIS_STACK_WIDTH_64);
    *instruction = (struct instruction){.address = code->address, .size_bytes = 1};
    if (ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, &context, code->bytes,
                                                   code->size_bytes, decoded))) {
        instruction->size_bytes = decoded->length;
        instruction->flow = flow_of(decoded);

        bool is_branch = instruction->flow == FLOW_CALL || instruction->flow == FLOW_JUMP;
        has_operands = (is_branch || !is_skim) &&
                       ZYAN_SUCCESS(ZydisDecoderDecodeOperands(&decoder, &context, decoded,
                                                               operands, decoded->operand_count));
        if (has_operands && is_branch)
            find_target(decoded, operands, instruction);
    }
    code->bytes += instruction->size_bytes;
    code->size_bytes -= instruction->size_bytes;
    code->address += instruction->size_bytes;
    return has_operands;
}

bool arch_disassemble(struct machine_code *code, struct instruction *instruction,
                      enum syntax syntax, char text[INSTRUCTION_TEXT_SIZE])
{
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT] = {0};
    ZydisDecodedInstruction decoded;

    if (code->size_bytes == 0)
        return false;
    snprintf(text, INSTRUCTION_TEXT_SIZE, ".byte 0x%02x", code->bytes[0]);
    if (step(code, instruction, false, &decoded, operands)) {
        instruction->slow_as = slowness_of(&decoded, operands);
        format(&decoded, operands, instruction->address, syntax, text);
    }
    return true;
}

bool arch_skim(struct machine_code *code, struct instruction *instruction)
{
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecodedInstruction decoded;

    if (code->size_bytes == 0)
        return false;
    step(code, instruction, true, &decoded, operands);
    return true;
}

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister name)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == name;
}

static bool moves_the_stack(const ZydisDecodedInstruction *decoded,
                            const ZydisDecodedOperand *operands)
{
    for (size_t i = 0; i < decoded->operand_count; i++) {
        if ((operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) &&
            (is_register(&operands[i], ZYDIS_REGISTER_RSP) ||
             is_register(&operands[i], ZYDIS_REGISTER_RBP)))
            return true;
    }
    return false;
}

enum frame_state arch_frame_state(struct machine_code ahead)
{
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecodedInstruction decoded;
    ZydisDecoder decoder;

    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    for (size_t at = 0; at < ahead.size_bytes &&
                        ZYAN_SUCCESS(ZydisDecoderDecodeFull(
                            &decoder, ahead.bytes + at, ahead.size_bytes - at, &decoded, operands));
         at += decoded.length) {
        ZydisMnemonic mnemonic = decoded.mnemonic;

        if (mnemonic == ZYDIS_MNEMONIC_RET ||
            (mnemonic == ZYDIS_MNEMONIC_PUSH && is_register(&operands[0], ZYDIS_REGISTER_RBP)))
            return FRAME_IS_ABSENT;
        if (mnemonic == ZYDIS_MNEMONIC_MOV && is_register(&operands[0], ZYDIS_REGISTER_RBP) &&
            is_register(&operands[1], ZYDIS_REGISTER_RSP))
            return FRAME_IS_PUSHED;
        if (moves_the_stack(&decoded, operands) ||
            decoded.meta.category == ZYDIS_CATEGORY_UNCOND_BR ||
            decoded.meta.category == ZYDIS_CATEGORY_INTERRUPT || mnemonic == ZYDIS_MNEMONIC_HLT ||
            mnemonic == ZYDIS_MNEMONIC_UD2)
            break;
    }
    return FRAME_IS_SET_UP;
}
