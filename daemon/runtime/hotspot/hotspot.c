/* Java's HotSpot JVM. Its code keeps frame pointers only with a flag, which is read from the tables
 * that it keeps for debuggers. */
#include "base/file.h"
#include "base/text.h"
#include "process/peek.h"
#include "runtime/runtime.h"

enum {
    MAX_ENTRIES = 4096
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

struct hotspot_info {
    struct runtime_info base;
    uint64_t addresses[HOTSPOT_SYMBOL_COUNT]; /* as in the file */
};

struct jvm {
    uint32_t pid;
    uint64_t values[HOTSPOT_SYMBOL_COUNT];
};

static bool has_string(const struct jvm *jvm, uint64_t place, const char *text)
{
    return peek_is_string(jvm->pid, peek_word(jvm->pid, place), text);
}

/* The address of the entry that describes a member of struct JVMFlag, or 0. */
static uint64_t find_member(const struct jvm *jvm, const char *name)
{
    const uint64_t *values = jvm->values;
    uint64_t entry = values[HOTSPOT_FIELDS];

    for (int i = 0; i < MAX_ENTRIES && peek_word(jvm->pid, entry + values[HOTSPOT_FIELD_TYPE]);
         i++, entry += values[HOTSPOT_FIELD_STRIDE]) {
        if (has_string(jvm, entry + values[HOTSPOT_FIELD_NAME], name) &&
            (has_string(jvm, entry + values[HOTSPOT_FIELD_TYPE], "JVMFlag") ||
             has_string(jvm, entry + values[HOTSPOT_FIELD_TYPE], "Flag")))
            return entry;
    }
    return 0;
}

static uint64_t size_of_flag(const struct jvm *jvm)
{
    const uint64_t *values = jvm->values;
    uint64_t entry = values[HOTSPOT_TYPES];

    for (int i = 0; i < MAX_ENTRIES && peek_word(jvm->pid, entry + values[HOTSPOT_TYPE_NAME]);
         i++, entry += values[HOTSPOT_TYPE_STRIDE]) {
        if (has_string(jvm, entry + values[HOTSPOT_TYPE_NAME], "JVMFlag") ||
            has_string(jvm, entry + values[HOTSPOT_TYPE_NAME], "Flag"))
            return peek_word(jvm->pid, entry + values[HOTSPOT_TYPE_SIZE]);
    }
    return 0;
}

static uint64_t offset_of(const struct jvm *jvm, const char *member)
{
    return peek_word(jvm->pid, find_member(jvm, member) + jvm->values[HOTSPOT_FIELD_OFFSET]);
}

static uint64_t static_member(const struct jvm *jvm, const char *member)
{
    return peek_word(jvm->pid, peek_word(jvm->pid, find_member(jvm, member) +
                                                       jvm->values[HOTSPOT_FIELD_ADDRESS]));
}

/* Without the flag, what is in the register often still leads to a frame, but not the caller's. */
static enum frame_pointers read_frame_pointers(uint32_t pid, const struct runtime_info *info,
                                               uint64_t bias)
{
    struct jvm jvm = {pid};

    for (size_t i = 0; i < HOTSPOT_SYMBOL_COUNT; i++)
        jvm.values[i] = peek_word(pid, bias + ((const struct hotspot_info *)info)->addresses[i]);

    uint64_t flag = static_member(&jvm, "flags"), count = static_member(&jvm, "numFlags");
    uint64_t name_offset = offset_of(&jvm, "_name"), size_bytes = size_of_flag(&jvm);
    for (uint64_t i = 0; i < count && i < MAX_ENTRIES; i++, flag += size_bytes) {
        uint8_t value;

        if (has_string(&jvm, flag + name_offset, "PreserveFramePointer") &&
            peek(pid, peek_word(pid, flag + offset_of(&jvm, "_addr")), &value, sizeof value))
            return value ? FRAME_POINTERS_ON : FRAME_POINTERS_OFF;
    }
    return FRAME_POINTERS_UNKNOWN;
}

static bool has_file_name(const char *name)
{
    return text_starts_with(name, "libjvm.so");
}

static struct error *detect(Elf *elf, struct source file, const char *path,
                            struct runtime_info **info)
{
    static const char *const names[HOTSPOT_SYMBOL_COUNT] = {
        "gHotSpotVMStructs",
        "gHotSpotVMStructEntryArrayStride",
        "gHotSpotVMStructEntryTypeNameOffset",
        "gHotSpotVMStructEntryFieldNameOffset",
        "gHotSpotVMStructEntryOffsetOffset",
        "gHotSpotVMStructEntryAddressOffset",
        "gHotSpotVMTypes",
        "gHotSpotVMTypeEntryArrayStride",
        "gHotSpotVMTypeEntryTypeNameOffset",
        "gHotSpotVMTypeEntrySizeOffset",
    };
    struct hotspot_info found = {.base = {RUNTIME_HOTSPOT, sizeof found}};

    if (has_file_name(file_name_of(path)))
        elf_find_symbols(elf, names, HOTSPOT_SYMBOL_COUNT, found.addresses);
    if (found.addresses[HOTSPOT_FIELDS])
        *info = memory_copy(&found, sizeof found);
    return NULL;
}

/* Drops the result type from "long shop.Orders.price(int)". */
static bool read_label(const char *label, bool is_own, struct buffer *room,
                       struct runtime_frame *frame)
{
    const char *space = strchr(label, ' '), *parameters = strchr(label, '(');

    if (!is_own || !space || !parameters || space > parameters || !text_ends_with(label, ")") ||
        !memchr(space, '.', (size_t)(parameters - space)))
        return false;
    buffer_put_string(room, space + 1);
    frame->function = (char *)room->at;
    return true;
}

static bool is_library(const char *function, const char *file)
{
    return text_starts_with_any(function, TEXTS("java.", "jdk.", "sun."));
}

static const struct jit_compiler compiler = {
    .object = "[jvm]",
    .has_file_name = has_file_name,
    .map_is_snapshot = true,
    .read_frame_pointers = read_frame_pointers,
    .read_label = read_label,
    .hint_for_names = "for the names of Java methods, run jcmd PID Compiler.perfmap now, or start "
                      "java with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit",
    .hint_for_callers =
        "for the callers of Java methods, start java with -XX:+PreserveFramePointer",
};

const struct runtime runtime_hotspot = {
    .name = "hotspot",
    .code_kind = CODE_JIT,
    .detect = detect,
    .jit = &compiler,
    .is_library = is_library,
};
