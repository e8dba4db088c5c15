/* Builds a file into the program. The object that does so must depend on it in the makefile. */
#pragma once

/* Declares `name` as the file's text. The path starts at the top of the source tree. */
#define EMBED_TEXT(name, path)                          \
    __asm__(".pushsection .rodata\n" #name ":\n"        \
            ".incbin \"" TOP_SOURCE_DIR "/" path "\"\n" \
            ".byte 0\n.popsection");                    \
    extern const char name[] __attribute__((visibility("hidden")))
