/* Both ways in which a file points to the debug info that it shares with others. */
    .section .gnu_debugaltlink
    .asciz "/usr/lib/debug/.dwz/shared"
    .fill 20, 1, 0xab

    .section .debug_sup
    .short 5
    .byte 0
    .asciz "../shared"
    .byte 16
    .fill 16, 1, 0xcd

    .section .note.GNU-stack
