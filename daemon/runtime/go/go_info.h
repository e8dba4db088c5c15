/* What the ELF file of a Go program says about it. */
#pragma once

#include "base/error.h"
#include "object/runtime_info.h"
#include "runtime/go/go_table.h"
#include "runtime/go/layout.h"

struct go_info {
    struct runtime_info base;
    struct go_table table;
    struct go_config config;
};

/* The runtime's `detect`. */
MUST_CHECK struct error *go_info_detect(Elf *elf, struct source file, const char *path,
                                        struct runtime_info **info);
