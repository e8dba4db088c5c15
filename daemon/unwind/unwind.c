#include "unwind/unwind.h"

#include "unwind/calls.h"
#include "unwind/sites.h"

enum {
    WORD_BYTES = 8,
    CALL_ALIGNMENT_BYTES = 16,
    CACHE_LINE_BYTES = 64,
    PREFETCH_BYTES = 2048,
    ENTRY_CODE_BYTES = 80,
    ENTRY_STACK_BYTES = 256,
    MAX_INFERENCES = 2, /* the C runtime's stubs call one another */
};

struct unwinder {
    struct processes *processes;
    struct sites sites;

    /* The walk in progress. */
    const struct unwind_input *input;
    size_t depth;
    struct unwound_frame frames[UNWIND_MAX_DEPTH];
};

struct position {
    struct machine machine;
    bool is_return;   /* the pc is a return address, not where the thread was interrupted */
    bool is_doubtful; /* and may not be the one that the call left */
    unsigned inferences;
};

struct unwinder *unwinder_create(struct processes *processes)
{
    struct unwinder *unwinder = memory_new(struct unwinder);

    unwinder->processes = processes;
    sites_init(&unwinder->sites);
    return unwinder;
}

void unwinder_destroy(struct unwinder *unwinder)
{
    sites_deinit(&unwinder->sites);
    free(unwinder);
}

static enum cut walk(struct unwinder *unwinder, struct position *position);

static enum cut locate(struct unwinder *unwinder, uint64_t pc, struct location *location)
{
    const struct unwind_input *input = unwinder->input;

    return processes_locate(unwinder->processes, input->process, input->sighting, pc, location);
}

/* Two places that have no rules are the root of a stack: the dynamic loader's entry, and the first
 * instructions of a new thread, which clone's rules leave out on purpose. */
static bool is_bare_root(const struct unwinder *unwinder, const struct position *position,
                         const struct location *here)
{
    const uint64_t *registers = position->machine.registers;
    struct code_before code;
    uint64_t result;

    if (here->address - here->object->layout.entry < ENTRY_CODE_BYTES &&
        registers[REGISTER_SP] + ENTRY_STACK_BYTES >= unwinder->input->initial_sp)
        return true;
    return !position->is_return && machine_get(&position->machine, REGISTER_RESULT, &result) &&
           result == 0 && object_read_before(here->object, here->address, &code) &&
           arch_ends_in_clone(&code);
}

/* Code without rules is mostly stubs, which push one word at most. A word near the top is taken
 * for the return address only if it leads all the way to a root, by calls that fit. */
static enum cut infer_caller(struct unwinder *unwinder, struct position caller)
{
    uint64_t *registers = caller.machine.registers;
    size_t depth = unwinder->depth;

    /* A call is made on an aligned stack, which leaves one place of the top two. */
    bool has_pushed = registers[REGISTER_SP] % CALL_ALIGNMENT_BYTES == 0;
    uint64_t slot = registers[REGISTER_SP] + (has_pushed ? WORD_BYTES : 0);
    if (caller.inferences == MAX_INFERENCES || (caller.is_return && !has_pushed) ||
        !machine_load(&caller.machine, slot, &registers[REGISTER_PC]))
        return CUT_NO_RULES;
    if (has_pushed && registers[REGISTER_FP] == registers[REGISTER_SP])
        machine_load(&caller.machine, registers[REGISTER_SP], &registers[REGISTER_FP]);
    registers[REGISTER_SP] = slot + WORD_BYTES;
    caller.is_return = true;
    caller.is_doubtful = false;
    caller.inferences++;

    if (walk(unwinder, &caller) != CUT_NONE ||
        !calls_bear_out_inference(&unwinder->frames[depth - 1], unwinder->depth - depth + 1)) {
        unwinder->depth = depth;
        return CUT_NO_RULES;
    }
    unwinder->frames[depth].inferred = true;
    return CUT_NONE;
}

/* To land an exception, the C++ runtime overwrites its own return address. The functions that do
 * are the only ones that save the result register. */
static bool may_rewrite_return(const struct cfi_row *row)
{
    return !row->is_signal_frame && row->rules[0].target == REGISTER_RESULT;
}

static bool is_signal_frame(struct site site)
{
    return site.row && site.row->is_signal_frame;
}

/* Looks up the frame's rules, and moves its address to where its name will be found. */
static struct site find_site(struct unwinder *unwinder, const struct position *position,
                             struct location *here)
{
    struct site site =
        sites_get(&unwinder->sites, here->object, here->address, position->is_return);

    /* A handler "returns" to the first byte of the sigreturn trampoline. */
    if (position->is_return && is_signal_frame(site))
        here->address++;

    /* Inside sigreturn itself, the pc is just past the trampoline's end. */
    if (!position->is_return && site.result == CFI_ABSENT) {
        struct site before = sites_get(&unwinder->sites, here->object, here->address - 1, false);

        if (is_signal_frame(before)) {
            here->address--;
            return before;
        }
    }
    return site;
}

static enum cut cause_of_miss(const struct unwinder *unwinder, const struct machine *machine)
{
    bool above = machine->missed_address >= machine->stack.address;

    return above && unwinder->input->stack_goes_on ? CUT_TOO_LARGE : CUT_OTHER_STACK;
}

static enum cut walk(struct unwinder *unwinder, struct position *position)
{
    struct machine *machine = &position->machine;

    while (unwinder->depth < UNWIND_MAX_DEPTH) {
        uint64_t pc = machine->registers[REGISTER_PC], sp = machine->registers[REGISTER_SP];
        struct unwound_frame *frame = &unwinder->frames[unwinder->depth];
        struct location *here = &frame->location;

        if (pc == 0 && unwinder->depth > 0)
            return CUT_UNREADABLE_STACK;

        enum cut cut = locate(unwinder, pc - position->is_return, here);
        frame->inferred = false;
        if (cut == CUT_BAD_RULES && unwinder->depth == 0)
            cut = CUT_UNKNOWN_MAPPING; /* no rules led here: the thread was seen to run it */
        if (cut != CUT_NONE || unwinder->input->leaf_only) {
            unwinder->depth +=
                cut == CUT_UNREADABLE_FILE || cut == CUT_ANONYMOUS_CODE || unwinder->depth == 0;
            return unwinder->input->leaf_only ?: cut;
        }
        if (position->is_doubtful && !calls_can_lead_to(here, &frame[-1].location))
            return CUT_BAD_RULES;

        struct site site = find_site(unwinder, position, here);
        bool signal = is_signal_frame(site);
        if (position->is_return && site.result != CFI_UNREADABLE && !site.follows_call && !signal)
            return CUT_BAD_RULES;
        unwinder->depth++;
        if (site.result == CFI_ABSENT)
            return is_bare_root(unwinder, position, here) ? CUT_NONE
                                                          : infer_caller(unwinder, *position);
        if (site.result != CFI_FOUND)
            return site.result == CFI_UNREADABLE ? CUT_UNREADABLE_FILE : CUT_BAD_RULES;

        enum step step = machine_step(machine, site.row);
        if (step == STEP_AT_ROOT)
            return CUT_NONE;
        if (step == STEP_OFF_THE_COPY)
            return cause_of_miss(unwinder, machine);
        if (step == STEP_FAILED && unwinder->input->unknown_registers)
            return CUT_NO_REGISTERS;
        if (step == STEP_FAILED ||
            (!signal && machine->registers[REGISTER_SP] < sp + position->is_return))
            return CUT_BAD_RULES;
        position->is_return = !signal;
        position->is_doubtful = may_rewrite_return(site.row);
    }
    return CUT_TOO_DEEP;
}

struct unwound unwinder_walk(struct unwinder *unwinder, const struct unwind_input *input)
{
    struct position position = {.machine = {input->stack, .unknown = input->unknown_registers}};

    memcpy(position.machine.registers, input->registers, sizeof position.machine.registers);
    processes_verify(unwinder->processes, input->process, input->sighting,
                     input->registers[REGISTER_PC]);
    /* Another CPU wrote the copy. Each frame says where the next is, so the misses would queue up.
     */
    for (size_t at = 0; at < input->stack.size_bytes && at < PREFETCH_BYTES; at += CACHE_LINE_BYTES)
        __builtin_prefetch(input->stack.bytes + at);
    unwinder->input = input;
    unwinder->depth = 0;

    enum cut cut = walk(unwinder, &position);
    return (struct unwound){unwinder->frames, unwinder->depth, cut};
}
