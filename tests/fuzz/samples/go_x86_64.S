/* The tables of a Go program in a few kilobytes, where the smallest real one takes a megabyte.
 * Each function has one inlined call. MINOR is 18 or 20. */
#define FUNCTIONS 18
#define FUNCTION_BYTES 32

    .text
    .globl _start
_start: /* as runtime.systemstack begins */
    mov %fs:-8, %rax
    mov 0x30(%rax), %rbx
    cmp 0x50(%rbx), %rax
    je 1f
    mov (%rbx), %rdx
    cmp %rdx, %rax
    je 1f
    cmp 0xc0(%rbx), %rax
    jne 1f
1:  .org FUNCTIONS * FUNCTION_BYTES

    .section .gopclntab, "a"
header:
    .long 0xfffffff0 + (MINOR - 18) / 2
    .byte 0, 0, 1, 8
    .quad FUNCTIONS, 1, 0
    .quad names - header, units - header, files - header, values - header, functions - header
names:
    .asciz "runtime.systemstack"
inlined_name:
    .asciz "main.inlined"
units:
    .long 0
files:
    .asciz "/src/main.go"

    /* Pairs of a step in the value, doubled, and the bytes that it holds for. */
values:
    .byte 0
frame_sizes:
    .byte 2, 4, 16, 28, 0
file_numbers:
    .byte 2, 32, 0
lines:
    .byte 20, 8, 6, 24, 0
inlined_calls:
    .byte 0, 8, 2, 24, 0

    .balign 8
functions:
    .set number, 0
    .rept FUNCTIONS + 1
    .long number * FUNCTION_BYTES, records - functions + number * (44 + 4 * 7)
    .set number, number + 1
    .endr
records:
    .set number, 0
    .rept FUNCTIONS
    .long number * FUNCTION_BYTES, 0, 0, 0
    .long frame_sizes - values, file_numbers - values, lines - values, 3, 0
#if MINOR == 20
    .long 9
#endif
    .byte 0, 2, 0, 4
    .long 0, 0, inlined_calls - values, -1, -1, -1, 0
#if MINOR == 18
    .long 0
#endif
    .set number, number + 1
    .endr
inline_tree:
#if MINOR == 20
    .long 0, inlined_name - names, 4, 11
#else
    .long 0, 0, 0, inlined_name - names, 4
#endif

    .section .noptrdata, "aw"
    .quad header, names
    .org 22 * 8
    .quad _start
    .org 38 * 8
    .quad inline_tree
    .org 48 * 8
