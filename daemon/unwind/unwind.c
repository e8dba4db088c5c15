#include "unwind/unwind.h"

#include "unwind/sites.h"

enum {
    WORD_BYTES = 8,
    CALL_ALIGNMENT_BYTES = 16,
    ENTRY_CODE_BYTES = 80,
    ENTRY_STACK_BYTES = 256,
    NEAR_BYTES = 16 * 1024,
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
    bool is_return; /* the pc is a return address, not where the thread was interrupted */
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

    if (here->address - here->object->layout.entry < ENTRY_CODE_BYTES &&
        registers[REGISTER_SP] + ENTRY_STACK_BYTES >= unwinder->input->initial_sp)
        return true;
    return !position->is_return && registers[REGISTER_RESULT] == 0 &&
           object_read_before(here->object, here->address, &code) && arch_ends_in_clone(&code);
}

/* Whether the call before a return address can be the one that led here. Stacks are full of the
 * return addresses of calls that are long over. */
static bool could_have_called(struct unwinder *unwinder, uint64_t return_address,
                              const struct location *here)
{
    struct location caller;
    struct code_before code;
    uint64_t target;

    if (locate(unwinder, return_address - 1, &caller) != CUT_NONE ||
        !object_read_before(caller.object, caller.address + 1, &code) ||
        !arch_ends_in_call(&code, &target))
        return false;
    /* A stub is often reached by a jump from the function that was called. */
    if (!target || object_is_stub(here->object, here->address))
        return true;
    if (caller.object != here->object)
        return object_is_plt(caller.object, target);
    return here->address - target < NEAR_BYTES &&
           object_lacks_rules(here->object, target, here->address);
}

static enum cut try_return_slot(struct unwinder *unwinder, struct position caller, uint64_t slot,
                                const struct location *here)
{
    uint64_t *registers = caller.machine.registers;
    size_t depth = unwinder->depth;

    if (!machine_load(&caller.machine, slot, &registers[REGISTER_PC]) ||
        !could_have_called(unwinder, registers[REGISTER_PC], here))
        return CUT_NO_RULES;
    if (registers[REGISTER_FP] == slot - WORD_BYTES)
        machine_load(&caller.machine, slot - WORD_BYTES, &registers[REGISTER_FP]);
    registers[REGISTER_SP] = slot + WORD_BYTES;
    caller.is_return = true;
    caller.inferences++;

    if (walk(unwinder, &caller) != CUT_NONE) {
        unwinder->depth = depth;
        return CUT_NO_RULES;
    }
    unwinder->frames[depth].inferred = true;
    return CUT_NONE;
}

/* Code without rules is mostly stubs, which push one word at most. A word near the top is taken
 * for the return address only if it follows a fitting call and leads all the way to a root. */
static enum cut infer_caller(struct unwinder *unwinder, const struct position *position,
                             const struct location *here)
{
    uint64_t sp = position->machine.registers[REGISTER_SP];

    if (position->inferences == MAX_INFERENCES)
        return CUT_NO_RULES;
    /* A call is made on an aligned stack, which leaves one place of the two. */
    if (sp % CALL_ALIGNMENT_BYTES == 0)
        return try_return_slot(unwinder, *position, sp + WORD_BYTES, here);
    return position->is_return ? CUT_NO_RULES : try_return_slot(unwinder, *position, sp, here);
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
        if (cut != CUT_NONE || unwinder->input->leaf_only) {
            /* An address in no mapping at all is a frame only if the thread was seen there. */
            unwinder->depth += cut != CUT_UNKNOWN_MAPPING || unwinder->depth == 0;
            return unwinder->input->leaf_only ?: cut;
        }

        struct site site = find_site(unwinder, position, here);
        bool signal = is_signal_frame(site);
        if (position->is_return && site.result != CFI_UNREADABLE && !site.follows_call && !signal)
            return CUT_BAD_RULES;
        unwinder->depth++;
        if (site.result == CFI_ABSENT)
            return is_bare_root(unwinder, position, here) ? CUT_NONE
                                                          : infer_caller(unwinder, position, here);
        if (site.result != CFI_FOUND)
            return site.result == CFI_UNREADABLE ? CUT_UNREADABLE_FILE : CUT_BAD_RULES;

        enum step step = machine_step(machine, site.row);
        if (step == STEP_AT_ROOT)
            return CUT_NONE;
        if (step == STEP_OFF_THE_COPY)
            return cause_of_miss(unwinder, machine);
        if (step == STEP_FAILED ||
            (!signal && machine->registers[REGISTER_SP] < sp + position->is_return))
            return CUT_BAD_RULES;
        position->is_return = !signal;
    }
    return CUT_TOO_DEEP;
}

struct unwound unwinder_walk(struct unwinder *unwinder, const struct unwind_input *input)
{
    struct position position = {.machine.stack = input->stack};

    memcpy(position.machine.registers, input->registers, sizeof position.machine.registers);
    processes_verify(unwinder->processes, input->process, input->sighting,
                     input->registers[REGISTER_PC]);
    unwinder->input = input;
    unwinder->depth = 0;

    enum cut cut = walk(unwinder, &position);
    return (struct unwound){unwinder->frames, unwinder->depth, cut};
}
