/* Go: steps by the frame sizes in its own table, since frame pointers lose the caller of every leaf
 * that has no frame, and follows a thread between its own stack and its goroutine's. */
#include "base/text.h"
#include "unwind/runtime/runtime.h"

#define BUDGET_BYTES MIB

enum {
    WORD_BYTES = 8,

    /* Of the functions that call the vdso. */
    REGISTER_OLD_SP = 12,
    VDSO_ROOM_BYTES = 32,
};

enum role {
    ROLE_PLAIN,
    ROLE_ROOT,
    ROLE_INJECTED,      /* the runtime made it look called, from any instruction */
    ROLE_SWITCH,        /* it goes over to the thread's stack, and saves where it left */
    ROLE_GROW,          /* the same, to give the goroutine a larger stack */
    ROLE_RESCHEDULE,    /* its thread may have taken up another goroutine */
    ROLE_CALLBACK,      /* it goes from the thread's stack to the goroutine's */
    ROLE_VDSO,          /* it goes over and keeps its old place in a register */
    ROLE_OTHER_STACK,   /* it goes where nothing tells */
    ROLE_NOT_A_FUNCTION /* padding, or a file that cannot be read */
};

struct go_site {
    struct {
        uint64_t address, object;
    } key;
    uint32_t frame_bytes;
    uint32_t role;
};

struct go {
    const struct runtime_world *world;
    struct table sites;

    /* For the walk in progress. */
    bool has_begun, has_rescheduled;
    uint64_t goroutine_sp, system_sp; /* where the walk goes on in each */
};

static void *create(const struct runtime_world *world)
{
    return memory_copy(&(struct go){world, TABLE_BY_KEY(struct go_site)}, sizeof(struct go));
}

static void destroy(void *self)
{
    table_clear(&((struct go *)self)->sites);
    memory_free(self);
}

static enum role role_of(const char *name, uint8_t flags)
{
    static const char *const names[] = {
        [ROLE_ROOT] = ("runtime.mcall runtime.mstart runtime.goexit runtime.rt0_go runtime.clone "
                       "_rt0_amd64 _rt0_amd64_linux"),
        [ROLE_INJECTED] = "runtime.asyncPreempt runtime.sigpanic runtime.sigpanic0",
        [ROLE_SWITCH] = "runtime.systemstack runtime.asmcgocall",
        [ROLE_GROW] = "runtime.morestack",
        [ROLE_RESCHEDULE] = "runtime.schedule runtime.goschedImpl runtime.preemptPark",
        [ROLE_CALLBACK] = "runtime.cgocallback",
        [ROLE_VDSO] = "runtime.nanotime1 runtime.walltime time.now runtime.vgetrandom1",
        [ROLE_OTHER_STACK] =
            "runtime.sigtramp runtime.cgoSigtramp runtime.sigreturn runtime.sigreturn__sigaction",
    };

    for (enum role role = ROLE_ROOT; role < COUNT_OF(names); role++) {
        if (text_has_word(names[role], name))
            return role;
    }
    return flags & GO_WRITES_SP      ? ROLE_OTHER_STACK
           : flags & GO_IS_TOP_FRAME ? ROLE_ROOT
                                     : ROLE_PLAIN;
}

static struct go_site find_site(struct go *go, const struct go_table *table, struct location here)
{
    struct go_site site = {{here.address, here.object->serial}, .role = ROLE_NOT_A_FUNCTION};
    const struct go_site *known = table_find(&go->sites, &site.key);
    struct source file = object_source(here.object);
    AUTO_BUFFER struct buffer name = {0};
    struct go_function function;

    if (known)
        return *known;
    if (!go_table_find(table, file, here.address, &function) ||
        !go_table_read_name(table, file, function.name, &name))
        return site;

    int32_t frame_bytes =
        go_table_value(table, file, &function, function.frame_sizes, here.address);
    if (frame_bytes < 0)
        return site;
    site.frame_bytes = (uint32_t)frame_bytes;
    site.role = role_of(buffer_string(&name), function.flags);
    if (table_size_bytes(&go->sites) > BUDGET_BYTES)
        table_clear(&go->sites);
    table_append(&go->sites, &site);
    return site;
}

static bool holds(struct go_stack stack, uint64_t sp)
{
    return stack.low <= sp && sp < stack.high;
}

/* Takes whichever copy has the new stack pointer. */
static void move_to(struct machine *machine, const struct walk *walk, uint64_t sp)
{
    const struct runtime_report *report = runtime_report_of(walk, RUNTIME_GO);
    struct stack_copy other = {report->go.copy_address, report->go.copy,
                               report->size_bytes - offsetof(struct runtime_report, go.copy)};
    bool is_on_goroutine = holds(report->go.goroutine, walk->input->registers[REGISTER_SP]);

    machine->registers[REGISTER_SP] = sp;
    machine->stack =
        holds(report->go.goroutine, sp) == is_on_goroutine ? walk->input->stack : other;
}

/* Puts the position on the stack that has the frame's return address. False if that is not known.
 */
static bool follow_switch(struct go *go, const struct walk *walk, struct position *position,
                          struct go_site site)
{
    const struct runtime_report *report = runtime_report_of(walk, RUNTIME_GO);
    struct machine *machine = &position->machine;
    uint64_t sp = machine->registers[REGISTER_SP], old_sp;

    if (!report)
        return false;

    bool is_on_goroutine = holds(report->go.goroutine, sp);
    if (site.role == ROLE_VDSO) {
        bool has_old = machine_get(machine, REGISTER_OLD_SP, &old_sp);

        /* A leaf may not have set the register yet. One that has is on the thread's stack. */
        if (has_old &&
            (position->is_return || (!is_on_goroutine && (holds(report->go.goroutine, old_sp) ||
                                                          old_sp - sp <= VDSO_ROOM_BYTES))))
            move_to(machine, walk, old_sp);
        return has_old;
    }
    if (site.role == ROLE_CALLBACK && is_on_goroutine) {
        go->goroutine_sp = sp + site.frame_bytes + WORD_BYTES;
        move_to(machine, walk, go->system_sp);
        return machine_load(machine, go->system_sp, &go->system_sp);
    }
    if (site.role == ROLE_CALLBACK || is_on_goroutine)
        return true;
    if (!holds(report->go.goroutine, go->goroutine_sp))
        return false;
    move_to(machine, walk, go->goroutine_sp);
    return true;
}

static enum cut cause_of_miss(const struct walk *walk, const struct machine *machine)
{
    const struct runtime_report *report = runtime_report_of(walk, RUNTIME_GO);
    bool is_first = machine->stack.bytes == walk->input->stack.bytes;

    return (is_first ? walk->input->stack_goes_on || !report : report->is_partial)
               ? CUT_TOO_LARGE
               : CUT_OTHER_STACK;
}

/* Go saves no register but the frame pointer, which a C caller may need. */
static enum runtime_step return_from(struct walk *walk, struct position *position,
                                     struct go_site site)
{
    struct machine *machine = &position->machine;
    uint64_t *registers = machine->registers, slot = registers[REGISTER_SP] + site.frame_bytes;

    if (!machine_load(machine, slot, &registers[REGISTER_PC]))
        return runtime_end(walk, cause_of_miss(walk, machine));
    if (site.frame_bytes)
        machine_load(machine, slot - WORD_BYTES, &registers[REGISTER_FP]);
    registers[REGISTER_SP] = slot + WORD_BYTES;
    machine->unknown = REGISTERS_BEYOND_THE_CHAIN;
    position->is_return = site.role != ROLE_INJECTED;
    position->is_doubtful = false;
    return RUNTIME_STEPPED;
}

static void begin(struct go *go, const struct walk *walk, const struct host *host)
{
    const struct runtime_report *report = runtime_report_of(walk, RUNTIME_GO);

    *go = (struct go){go->world, go->sites, .has_begun = true};
    if (report) {
        go->goroutine_sp = report->go.goroutine.saved_sp;
        go->system_sp = report->go.system.saved_sp;
    } else if (!walk->input->report && host->go.config.m_curg) {
        runtime_set_config(go->world, walk->input->task_ref,
                           (struct runtime_config){.kind = RUNTIME_GO, .go = host->go.config});
    }
}

static enum runtime_step step(void *self, struct walk *walk, struct position *position)
{
    struct unwound_frame *frame = &walk->frames[walk->depth - 1];
    const struct host *host = runtime_host_of(frame, HOST_GO);
    struct go *go = self;

    if (!host || !go_table_covers(&host->go.table, frame->location.address))
        return RUNTIME_PASSES;
    if (!go->has_begun)
        begin(go, walk, host);

    struct go_site site = find_site(go, &host->go.table, frame->location);
    go->has_rescheduled |= site.role == ROLE_RESCHEDULE;
    if (site.role == ROLE_ROOT || (site.role == ROLE_GROW && go->has_rescheduled))
        return runtime_end(walk, CUT_NONE);
    if (site.role == ROLE_NOT_A_FUNCTION) {
        walk->depth -= position->is_return;
        return runtime_end(walk, position->is_return ? CUT_BAD_RULES : CUT_NO_RULES);
    }
    if (site.role == ROLE_OTHER_STACK)
        return runtime_end(walk, CUT_OTHER_STACK);
    if (site.role == ROLE_PLAIN || site.role == ROLE_INJECTED || site.role == ROLE_RESCHEDULE)
        return return_from(walk, position, site);

    uint64_t sp = position->machine.registers[REGISTER_SP];
    if (!follow_switch(go, walk, position, site))
        return runtime_end(walk, CUT_OTHER_STACK);
    if (site.role != ROLE_GROW || sp == position->machine.registers[REGISTER_SP])
        return return_from(walk, position, site);

    /* It saves where the goroutine will go on, as if it had returned. */
    position->machine.registers[REGISTER_PC] =
        runtime_report_of(walk, RUNTIME_GO)->go.goroutine.saved_pc;
    position->is_return = true;
    return RUNTIME_STEPPED;
}

static void finish(void *self, struct walk *walk)
{
    ((struct go *)self)->has_begun = false;
}

const struct runtime runtime_go = {create, destroy, step, finish};
