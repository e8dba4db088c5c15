/* What following Go takes on x86-64. */
#pragma once

#include "runtime/go/layout.h"

#define GO_ENTRY_POINTS "_rt0_amd64 _rt0_amd64_linux"

/* The member of pt_regs in which Go code has the running goroutine. */
#define GO_GOROUTINE_REGISTER r14

/* In which the functions that call the vdso keep their old stack pointer. */
#define GO_OLD_SP_REGISTER 12

#ifndef __bpf__

static inline void read_operand_after(const uint8_t *code, size_t size_bytes, const char *opcode,
                                      void *operand)
{
    const uint8_t *found = memmem(code, size_bytes - sizeof(uint32_t), opcode, strlen(opcode));

    if (found)
        memcpy(operand, found + strlen(opcode), sizeof(uint32_t));
}

/* From the start of runtime.systemstack: where a thread keeps its running goroutine, and where
 * struct m has `curg`. Each stays 0 if the code is not as expected. */
static inline void go_read_offsets(const uint8_t *code, size_t size_bytes, int32_t *tls_offset,
                                   uint32_t *m_curg)
{
    read_operand_after(code, size_bytes, "\x48\xc7\xc1", tls_offset);         /* mov $N, %rcx */
    read_operand_after(code, size_bytes, "\x64\x48\x8b\x04\x25", tls_offset); /* mov %fs:N, %rax */
    read_operand_after(code, size_bytes, "\x48\x3b\x83", m_curg); /* cmp N(%rbx), %rax */
}

#endif
