/* V8, as Node has it. Its built-in functions are in its file, but have no unwind rules. Many of
 * them run without a frame, in that of the JavaScript function that called them, and following the
 * frame pointer from one would leave that function out. */
#include <ctype.h>

#include "base/file.h"
#include "base/text.h"
#include "runtime/runtime.h"

#include ARCH_PART

#define BUDGET_BYTES (256 * KIB)
#define MAX_BUILTIN_BYTES (64 * KIB)

/* Whose frame the frame pointer shows, for a thread that was interrupted in a built-in function. */
enum v8_frame {
    V8_FRAME_IS_OWN,
    V8_FRAME_IS_CALLERS,
    V8_FRAME_IS_EITHER, /* no symbol says where the function starts */
};

struct builtin_site {
    struct {
        uint64_t address, object;
    } key;
    enum v8_frame frame;
};

struct v8 {
    const struct walk_context *context;
    struct table sites;
};

static void *create(const struct walk_context *context)
{
    return memory_copy(&(struct v8){context, TABLE_BY_KEY(struct builtin_site)}, sizeof(struct v8));
}

static void destroy(void *self)
{
    table_clear(&((struct v8 *)self)->sites);
    memory_free(self);
}

/* By whether its function can have made a frame of JavaScript's kind on the way to the address. */
static enum v8_frame whose_script_frame(struct v8 *v8, struct location here)
{
    struct builtin_site site = {{here.address, here.object->serial}, V8_FRAME_IS_EITHER};
    const struct builtin_site *known = table_find(&v8->sites, &site.key);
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
        site.frame = memmem(code, size_bytes, V8_SCRIPT_PROLOGUE, strlen(V8_SCRIPT_PROLOGUE))
                         ? V8_FRAME_IS_OWN
                         : V8_FRAME_IS_CALLERS;
    }
    if (table_size_bytes(&v8->sites) > BUDGET_BYTES)
        table_clear(&v8->sites);
    table_append(&v8->sites, &site);
    return site.frame;
}

/* A JavaScript frame starts with a tagged pointer to its context, and a stub's with an even mark.
 */
static enum v8_frame whose_frame(struct v8 *v8, struct location here, struct machine machine)
{
    uint64_t fp, first;

    bool is_script_frame = machine_get(&machine, REGISTER_FP, &fp) &&
                           fp > machine.registers[REGISTER_SP] &&
                           machine_load(&machine, fp - sizeof first, &first) && first % 2;
    return is_script_frame ? whose_script_frame(v8, here) : V8_FRAME_IS_OWN;
}

static bool has_return_address(const struct v8 *v8, const struct walk *walk,
                               struct machine *machine, bool only_to_jit_code)
{
    struct location location;
    uint64_t top;

    if (!arch_leaf_return_address(machine, &top))
        return false;

    enum cut cut = processes_locate(v8->context->processes, walk->input->process,
                                    walk->input->task_ref, top, &location);
    return cut == CUT_ANONYMOUS_CODE || (!only_to_jit_code && cut == CUT_NONE &&
                                         location.object == walk->frames[0].location.object);
}

static enum runtime_step step(void *self, struct walk *walk, struct position *position)
{
    const struct unwound_frame *frame = &walk->frames[walk->depth - 1];

    if (!walk_runtime_info(frame, RUNTIME_V8) ||
        cfi_cache_get(walk->cfi_cache, frame->location.object, frame->location.address,
                      position->is_return)
                .result != CFI_ABSENT)
        return RUNTIME_DECLINED;

    enum frame_state state = walk_frame_state(walk);
    enum v8_frame whose = state == FRAME_IS_SET_UP && walk->depth == 1
                              ? whose_frame(self, frame->location, position->machine)
                              : V8_FRAME_IS_OWN;
    position->chain = CHAIN_KEPT;
    if (whose != V8_FRAME_IS_OWN &&
        has_return_address(self, walk, &position->machine, whose == V8_FRAME_IS_EITHER))
        state = FRAME_IS_ABSENT;
    else if (whose == V8_FRAME_IS_CALLERS)
        return walk_end_chain(walk);
    return walk_follow_frame_pointer(walk, position, state);
}

/* What follows the tag and the mark of the tier, or NULL if it is no JavaScript function's. */
static const char *skip_v8_tag(const char *label)
{
    static const char *const tags[] = {
        "JS:", "LazyCompile:", "Function:", "Script:", "Eval:", "InterpretedFunction:"};

    for (size_t i = 0; i < COUNT_OF(tags); i++) {
        if (!text_starts_with(label, tags[i]))
            continue;

        /* Code that replaces a running loop's has an "o" before its mark. */
        const char *mark = label + strlen(tags[i]);
        mark += text_starts_with(mark, "o+") || text_starts_with(mark, "o*");
        return mark + strspn(mark, "*~^+'");
    }
    return NULL;
}

/* Cuts ":LINE" or ":LINE:COLUMN" off. */
static uint32_t take_line(char *place)
{
    uint64_t line = 0;

    for (int i = 0; i < 2; i++) {
        char *colon = strrchr(place, ':');

        if (colon && isdigit((unsigned char)colon[1]) &&
            text_to_number(colon + 1, UINT32_MAX, &line))
            *colon = '\0';
    }
    return (uint32_t)line;
}

/* "JS:*price /srv/shop.js:3:15". All tiers of a function get one name. */
static bool read_label(const char *label, bool is_own, struct buffer *room,
                       struct runtime_frame *frame)
{
    const char *script = skip_v8_tag(label);
    const char *space = script ? strstr(script, " /") ?: strrchr(script, ' ') : NULL;

    if (!space)
        return false;

    AUTO_FREE char *file = memory_copy_string(space + 1);
    frame->line = take_line(file);
    buffer_put_string(room, file + (text_starts_with(file, "file://") ? strlen("file://") : 0));

    size_t name_at = room->count;
    if (space == script)
        buffer_printf(room, "(anonymous at %s:%u)", file_name_of(file), frame->line);
    else
        buffer_printf(room, "%.*s", (int)(space - script), script);
    frame->function = buffer_string(room) + name_at;
    frame->file = frame->line ? (char *)room->at : NULL;
    return true;
}

static bool has_file_name(const char *name)
{
    return text_has_word("node nodejs", name) || text_starts_with(name, "libnode.so");
}

static struct error *detect(Elf *elf, struct source file, const char *path,
                            struct runtime_info **info)
{
    if (has_file_name(file_name_of(path)))
        *info = memory_copy(&(struct runtime_info){RUNTIME_V8, sizeof **info}, sizeof **info);
    return NULL;
}

static bool is_library(const char *function, const char *file)
{
    return text_starts_with(file, "node:");
}

static const struct jit_compiler compiler = {
    .object = "[v8]",
    .has_file_name = has_file_name,
    .read_label = read_label,
    .hint_for_names = "for the names of JavaScript functions, start node with --perf-basic-prof "
                      "--interpreted-frames-native-stack",
};

const struct runtime runtime_v8 = {
    .name = "v8",
    .code_kind = CODE_JIT,
    .detect = detect,
    .walk = {.create = create, .destroy = destroy, .step = step},
    .jit = &compiler,
    .is_library = is_library,
};
