#include "unwind/runtime/hotspot.h"

#include "process/peek.h"

enum {
    MAX_ENTRIES = 4096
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

enum hotspot_flag hotspot_read_flag(uint32_t pid, const struct host *host, uint64_t bias,
                                    const char *name)
{
    struct jvm jvm = {pid};

    for (size_t i = 0; i < HOTSPOT_SYMBOL_COUNT; i++)
        jvm.values[i] = peek_word(pid, bias + host->hotspot[i]);

    uint64_t flag = static_member(&jvm, "flags"), count = static_member(&jvm, "numFlags");
    uint64_t name_offset = offset_of(&jvm, "_name"), size_bytes = size_of_flag(&jvm);
    for (uint64_t i = 0; i < count && i < MAX_ENTRIES; i++, flag += size_bytes) {
        uint8_t value;

        if (has_string(&jvm, flag + name_offset, name) &&
            peek(pid, peek_word(pid, flag + offset_of(&jvm, "_addr")), &value, sizeof value))
            return value ? HOTSPOT_FLAG_ON : HOTSPOT_FLAG_OFF;
    }
    return HOTSPOT_FLAG_UNKNOWN;
}
