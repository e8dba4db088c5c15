/* Which language runtime an ELF file holds, if any, and what its unwinder must know of the file. */
#pragma once

#include "base/runtime_config.h"
#include "object/go_table.h"

enum host_kind {
    HOST_PYTHON,
    HOST_GO,
    HOST_HOTSPOT,
    HOST_V8,
};

/* HotSpot describes its own structs in tables, and these variables describe the tables. */
enum hotspot_symbol {
    HOTSPOT_FIELDS,
    HOTSPOT_FIELD_STRIDE,
    HOTSPOT_FIELD_TYPE,
    HOTSPOT_FIELD_NAME,
    HOTSPOT_FIELD_OFFSET,
    HOTSPOT_FIELD_ADDRESS,
    HOTSPOT_TYPES,
    HOTSPOT_TYPE_STRIDE,
    HOTSPOT_TYPE_NAME,
    HOTSPOT_TYPE_SIZE,
    HOTSPOT_SYMBOL_COUNT
};

/* Addresses are as in the file. */
struct host {
    enum host_kind kind;
    union {
        struct python_config python;
        struct {
            struct go_table table;
            struct go_config config;
        } go;
        uint64_t hotspot[HOTSPOT_SYMBOL_COUNT];
    };
};

/* Reads the file directly. NULL for most files. The caller frees it. */
struct host *host_read(Elf *elf, struct source file, const char *path);

/* By a file's name, without its folder. */
bool host_has_v8_name(const char *name);
