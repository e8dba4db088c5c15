#include "runtime/v8/v8_info.h"

#include "arch/arch.h"
#include "base/file.h"
#include "base/text.h"
#include "runtime/table.h"

#include ARCH_PART

enum {
    FIRST_VERSION = 10,
    LEAST_BYTECODES = 128,
    LEAST_TEXT_BYTES = 16 << 20,
};

/* Of V8 10.2, 11.3, 12.4, 13.6 and 14.6, which are those of Node 18 to 26. */
static const struct v8_layout layouts[] = {
    {.instructions = V8_10_CODE_HEADER_BYTES,
     .code_data = 16,
     .code_flags = 48,
     .code_size = 40,
     .bytecodes_positions = 32,
     .kind_regexp = 3,
     .position_flag_bits = 1},
    {.instructions = 16,
     .code_data = 16,
     .code_flags = 48,
     .code_size = 56,
     .bytecodes_positions = 32,
     .kind_regexp = 3,
     .position_flag_bits = 1},
    {.instructions = 32,
     .code_data = 8,
     .code_flags = 48,
     .code_size = 52,
     .bytecodes_positions = 24,
     .kind_regexp = 3,
     .position_flag_bits = 1},
    {.instructions = 32,
     .code_data = 8,
     .code_flags = 52,
     .code_size = 56,
     .bytecodes_positions = 24,
     .kind_regexp = 3,
     .position_flag_bits = 1},
    {.instructions = 32,
     .code_data = 8,
     .code_flags = 52,
     .code_size = 56,
     .bytecodes_positions = 24,
     .kind_regexp = 4,
     .position_flag_bits = 2},
};

bool v8_has_file_name(const char *name)
{
    return text_starts_with(name, "node") || text_starts_with(name, "libnode.so");
}

/* The table has a row for each scale of operands. Each begins with four prefixes and a bytecode
 * that has no operand, and then comes one that has one. From Node 24 on, its symbol is not exported
 * as the constants are. */
static void read_bytecode_sizes(Elf *elf, struct source file, struct v8_info *info)
{
    static const uint8_t second_row[] = {1, 1, 1, 1, 1, 3};
    uint8_t table[sizeof info->bytecode_bytes];
    uint64_t address;

    elf_find_symbols(elf, file, TEXTS("_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE"), 1,
                     &address);
    elf_read_data(elf, file, address, table, sizeof table);

    const uint8_t *found =
        memmem(table + LEAST_BYTECODES, sizeof *info->bytecode_bytes - LEAST_BYTECODES, second_row,
               sizeof second_row);
    for (size_t scale = 0; address && found && scale < V8_OPERAND_SCALES; scale++)
        memcpy(info->bytecode_bytes[scale], table + scale * (size_t)(found - table),
               (size_t)(found - table));
}

/* A program that has V8 linked in may have any name, but it is large. */
static bool may_hold_v8(Elf *elf, struct source file, const char *path, const char *symbol)
{
    GElf_Shdr text;
    uint64_t address = 0;

    if (v8_has_file_name(file_name_of(path)))
        return true;
    if (elf_find_section(elf, ".text", &text) && text.sh_size >= LEAST_TEXT_BYTES)
        elf_find_symbols(elf, file, &symbol, 1, &address);
    return address;
}

#define AS_SYMBOL(member, symbol, otherwise) symbol,
#define AS_PLACE(member, symbol, otherwise) &found.member,
#define AS_DEFAULT(member, symbol, otherwise) .member = (otherwise),

struct error *v8_detect(Elf *elf, struct source file, const char *path, struct runtime_info **info)
{
    static const char *const symbols[] = {V8_CONSTANTS(AS_SYMBOL)};
    struct v8_info found = {
        .base = {RUNTIME_V8, sizeof found}, .is_known_version = true, V8_CONSTANTS(AS_DEFAULT)};
    uint32_t *places[] = {V8_CONSTANTS(AS_PLACE)};
    uint64_t addresses[COUNT_OF(symbols)] = {0};

    if (may_hold_v8(elf, file, path, symbols[0]))
        elf_find_symbols(elf, file, symbols, COUNT_OF(symbols), addresses);
    if (!addresses[0])
        return NULL;
    for (size_t i = 0; i < COUNT_OF(symbols); i++) {
        if (addresses[i])
            elf_read_data(elf, file, addresses[i], places[i], sizeof *places[i]);
        found.is_known_version &= *places[i] != 0;
    }
    found.is_known_version &= found.version - FIRST_VERSION < COUNT_OF(layouts);
    if (found.is_known_version)
        found.layout = layouts[found.version - FIRST_VERSION];
    found.names_builtins = elf_find_section(elf, ".symtab", &(GElf_Shdr){0});
    read_bytecode_sizes(elf, file, &found);
    *info = memory_copy(&found, sizeof found);
    return NULL;
}
