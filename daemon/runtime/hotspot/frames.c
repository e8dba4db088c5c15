#include "runtime/hotspot/frames.h"

#include "runtime/hotspot/chunks.h"
#include "runtime/hotspot/config.h"

#include <sys/param.h>

#include ARCH_PART

void *jvm_create(struct target *target, const struct runtime_info *info, uint64_t bias)
{
    const uint64_t *symbols = ((const struct hotspot_info *)info)->symbols;
    struct jvm *jvm = memory_new(struct jvm);

    jvm->vm.remote = &target->remote;
    for (size_t i = 0; i < VM_SYMBOL_COUNT; i++)
        jvm->vm.symbols[i] = symbols[i] ? symbols[i] + bias : 0;
    methods_init(&jvm->methods, &jvm->vm, &target->names);
    sites_init(&jvm->sites, &jvm->cache, &jvm->methods);
    return jvm;
}

void jvm_forget(void *self)
{
    struct jvm *jvm = self;

    sites_forget(&jvm->sites);
    methods_forget(&jvm->methods);
    array_deinit(&jvm->frames);
}

void jvm_destroy(void *self)
{
    jvm_forget(self);
    memory_free(self);
}

size_t jvm_size_bytes(const void *self)
{
    const struct jvm *jvm = self;

    return sizeof *jvm + sites_size_bytes(&jvm->sites) + methods_size_bytes(&jvm->methods) +
           array_size_bytes(&jvm->frames);
}

/* The structs are costly to read, so a JVM that is still starting is left alone. */
static void set_up(struct jvm *jvm)
{
    jvm->state = config_is_ready(&jvm->vm) ? vm_read_structs(&jvm->vm) : VM_IS_UNREAD;
    if (jvm->state != VM_IS_KNOWN)
        return;
    code_cache_read(&jvm->cache, &jvm->vm);
    jvm->config = config_read(&jvm->vm);
    if (!jvm->cache.heap_count || !remote_is_intact(jvm->vm.remote))
        jvm->state = VM_IS_UNREAD;
}

/* A word of an interpreted frame. While the frame is being made, it is still in a register. */
static bool get_slot(struct machine *machine, int offset, unsigned number, uint64_t *value)
{
    uint64_t address = machine->registers[REGISTER_FP] + (uint64_t)(int64_t)offset;

    return address >= machine->registers[REGISTER_SP] ? machine_load(machine, address, value)
                                                      : machine_get(machine, number, value);
}

static bool step_interpreted(struct jvm *jvm, struct traced frame, struct machine *machine)
{
    unsigned version = jvm->vm.version;
    uint64_t fp, method, sender_sp, bytecodes[2] = {0};

    if (!traced_evaluate(frame, machine, &fp))
        return false;
    machine->registers[REGISTER_FP] = fp;
    machine->unknown &= ~REGISTER_BIT(REGISTER_FP);
    if (!get_slot(machine, HOTSPOT_METHOD_OFFSET, HOTSPOT_METHOD_REGISTER, &method) ||
        !get_slot(machine, HOTSPOT_SENDER_SP_OFFSET, hotspot_sender_sp_register(version),
                  &sender_sp))
        return false;

    /* The frame has the bytecode as of its last call. */
    bool has_begun =
        get_slot(machine, hotspot_bytecode_offset(version), NO_REGISTER, &bytecodes[1]);
    machine_get(machine, HOTSPOT_BYTECODE_REGISTER, &bytecodes[0]);
    array_push(&jvm->frames,
               methods_interpreted_frame(&jvm->methods, method, has_begun ? bytecodes : NULL));
    if (!arch_step_by_frame_pointer(machine, FRAME_IS_SET_UP))
        return false;
    machine->registers[REGISTER_SP] = sender_sp;
    return true;
}

static bool step(struct jvm *jvm, const struct hotspot_site *site, struct machine *machine)
{
    const struct traced_rule *rule = table_at(&jvm->sites.rules, site->rule);
    struct source_frame entered = {0};
    uint64_t method;

    if (site->kind == SITE_INTERPRETED)
        return step_interpreted(jvm, rule->fp, machine);
    if (site->kind == SITE_ENTRY && machine_get(machine, HOTSPOT_METHOD_REGISTER, &method))
        entered = methods_interpreted_frame(&jvm->methods, method, NULL);
    if (entered.function)
        array_push(&jvm->frames, entered);
    for (size_t i = 0; i < site->frame_count && !entered.function; i++)
        array_push(&jvm->frames, jvm->sites.frames.at[site->first_frame + i]);
    return site->kind != SITE_DEAD_END && traced_rule_follow(rule, machine);
}

static bool is_off_the_copy(const struct machine *machine)
{
    return machine->missed_address >= machine->stack.address + machine->stack.size_bytes;
}

/* `sure_count` gets the number of frames that stand even if the walk fails: the first site's. */
static enum cut walk(struct jvm *jvm, struct sampled_code sampled, struct cursor chunks,
                     size_t *sure_count)
{
    struct machine *machine = &jvm->end;
    enum site_kind callee = SITE_STUB;

    for (size_t steps = 0; steps < UNWIND_MAX_DEPTH && jvm->frames.count < UNWIND_MAX_DEPTH;
         steps++) {
        uint64_t pc = machine->registers[REGISTER_PC], sp = 0;
        bool has_sp = machine_get(machine, REGISTER_SP, &sp);

        /* Native code calls Java's only through a stub. */
        if (!code_cache_holds(&jvm->cache, pc))
            return callee == SITE_STUB && has_sp ? CUT_NONE : CUT_RUNTIME_CODE;

        bool follows_call = steps ? callee != SITE_JUMPED_STUB : jvm->start.is_return;
        const struct hotspot_site *site = sites_find(&jvm->sites, pc, follows_call, sampled);
        if (!site || (callee == SITE_DEOPT_STUB && site->kind != SITE_COMPILED &&
                      site->kind != SITE_DEOPTIMISED))
            return CUT_RUNTIME_CODE;
        if (site->kind == SITE_NO_RETURN) {
            size_t on_stack = jvm->frames.count;

            if (callee != SITE_COMPILED && callee != SITE_INTERPRETED)
                return CUT_RUNTIME_CODE;
            callee = SITE_NO_RETURN;
            if (chunks_walk(jvm, sampled, chunks, machine))
                continue;
            jvm->frames.count = on_stack;
            return CUT_OTHER_STACK;
        }
        /* What the interpreter does for a method is that method's own time. */
        if (callee == SITE_INTERPRETER && site->kind == SITE_INTERPRETED)
            jvm->frames.count--;
        callee = site->kind;
        sampled.bytes = (struct cursor){0};
        machine->missed_address = 0;

        bool has_stepped = step(jvm, site, machine);
        *sure_count = *sure_count ?: jvm->frames.count;
        if (HOTSPOT_FRAMES_OVERLAP && callee != SITE_COMPILED)
            machine->registers[REGISTER_SP] = MAX(machine->registers[REGISTER_SP], sp);
        if (!has_stepped || machine->registers[REGISTER_SP] < sp)
            return !has_stepped && steps && is_off_the_copy(machine) ? CUT_TOO_LARGE
                                                                     : CUT_RUNTIME_CODE;
    }
    return CUT_TOO_DEEP;
}

/* A wrong step can lead into frames that are long over, and only the end shows that. So a walk that
 * fails keeps none of its callers. */
void jvm_walk(struct target *target)
{
    struct jvm *jvm = target->state;
    struct cursor in = target->report;
    struct hotspot_report report = cursor_read(&in, struct hotspot_report);
    struct sampled_code sampled = {in.failed ? NULL : &report,
                                   jvm->is_leaf ? target->code : (struct cursor){0}};
    size_t sure_count = 0;

    jvm->frames.count = 0;
    jvm->cut = CUT_RUNTIME_CODE;
    if (jvm->state == VM_IS_UNREAD && remote_is_open(&target->remote))
        set_up(jvm);
    if (jvm->state != VM_IS_KNOWN)
        return;
    jvm->end = jvm->start.machine;
    jvm->end.stack = target->stack;
    methods_begin(&jvm->methods, sampled.report);
    target->has_lasting_code = methods_are_lasting(&jvm->methods);
    jvm->cut = walk(jvm, sampled, in, &sure_count);
    if (!methods_are_sound(&jvm->methods)) {
        jvm->cut = CUT_RUNTIME_CODE;
        sure_count = 0;
    }
    if (jvm->cut == CUT_RUNTIME_CODE)
        jvm->frames.count = MIN(sure_count, jvm->frames.count);
}
