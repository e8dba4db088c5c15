#include "unwind/runtime/v8.h"

#define BUDGET_BYTES (256 * KIB)
#define MAX_BUILTIN_BYTES (64 * KIB)

/* push %rbp; mov %rsp,%rbp; push %rsi, which holds the context */
static const uint8_t script_prologue[] = {0x55, 0x48, 0x89, 0xe5, 0x56};

struct builtin_site {
    struct {
        uint64_t address, object;
    } key;
    enum v8_frame frame;
};

void v8_builtins_init(struct v8_builtins *builtins)
{
    builtins->sites = TABLE_BY_KEY(struct builtin_site);
}

void v8_builtins_deinit(struct v8_builtins *builtins)
{
    table_clear(&builtins->sites);
}

/* By whether its function can have made a frame of JavaScript's kind on the way to the address. */
static enum v8_frame whose_script_frame(struct v8_builtins *builtins, struct location here)
{
    struct builtin_site site = {{here.address, here.object->serial}, V8_FRAME_IS_EITHER};
    const struct builtin_site *known = table_find(&builtins->sites, &site.key);
    AUTO_BUFFER struct buffer name = {0};

    if (known)
        return known->frame;
    /* This also brings the symbols in. */
    if (object_name_at(here.object, here.address, &name) == NAME_UNREADABLE)
        return V8_FRAME_IS_EITHER;

    const struct symbol *symbol = symtab_find(&here.object->symtab, here.address, UINT64_MAX);
    const struct elf_segment *segment =
        symbol ? elf_segment_at(&here.object->layout, symbol->start) : NULL;
    if (segment && here.address - symbol->start < MAX_BUILTIN_BYTES) {
        size_t size_bytes = here.address - symbol->start + 1;
        AUTO_FREE uint8_t *code = memory_alloc(size_bytes, 1);
        struct source file = object_source(here.object);

        if (file.read(file.context, segment->offset + symbol->start - segment->address, code,
                      size_bytes) != (ssize_t)size_bytes)
            return V8_FRAME_IS_EITHER;
        site.frame = memmem(code, size_bytes, script_prologue, sizeof script_prologue)
                         ? V8_FRAME_IS_OWN
                         : V8_FRAME_IS_CALLERS;
    }
    if (table_size_bytes(&builtins->sites) > BUDGET_BYTES)
        table_clear(&builtins->sites);
    table_append(&builtins->sites, &site);
    return site.frame;
}

/* A JavaScript frame starts with a tagged pointer to its context, and a stub's with an even mark.
 */
enum v8_frame v8_builtins_frame(struct v8_builtins *builtins, struct location here,
                                struct machine machine)
{
    uint64_t fp, first;

    bool is_script_frame = machine_get(&machine, REGISTER_FP, &fp) &&
                           fp > machine.registers[REGISTER_SP] &&
                           machine_load(&machine, fp - sizeof first, &first) && first % 2;
    return is_script_frame ? whose_script_frame(builtins, here) : V8_FRAME_IS_OWN;
}
