/* What following V8 takes on x86-64. */
#pragma once

/* How a JavaScript frame is made: push %rbp; mov %rsp,%rbp; push %rsi, which holds the context. */
#define V8_SCRIPT_PROLOGUE "\x55\x48\x89\xe5\x56"
