/* Code that a JIT compiler has made: it is walked by its frame pointers, and named by the perf map
 * or jitdump file that its runtime writes. */
#include <inttypes.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/fair_share.h"
#include "base/file.h"
#include "base/map.h"
#include "base/text.h"
#include "object/disassembly.h"
#include "unwind/runtime/hotspot.h"
#include "unwind/runtime/jit_label.h"
#include "unwind/runtime/jit_names.h"
#include "unwind/runtime/runtime.h"
#include "unwind/runtime/v8.h"

#define IDLE_REFRESH_NS (5 * NS_PER_S)
#define BUDGET_BYTES (64 * MIB)

enum {
    WORD_BYTES = 8,
    MAX_PROGRAMS = 512
};

/* One that has been seen in JIT code. */
struct program {
    struct task_ref first_seen;
    char identity[64];
    const char *object; /* tells which runtime it is */
    enum hotspot_flag keeps_frame_pointers;
    struct jit_names *names; /* NULL from a timed call that failed until the next that does not */
    struct jit_names *lent;  /* where they are meanwhile */
    int64_t refreshed_ns;
};

struct jit {
    const struct runtime_world *world;
    struct map programs;
    struct v8_builtins builtins;
    struct buffer labels[UNWIND_MAX_DEPTH]; /* by runtime frame */
};

static void *create(const struct runtime_world *world)
{
    struct jit *jit = memory_new(struct jit);

    jit->world = world;
    v8_builtins_init(&jit->builtins);
    return jit;
}

static void destroy_program(struct program *program)
{
    if (program)
        jit_names_release(program->names ?: program->lent);
    memory_free(program);
}

static void destroy(void *self)
{
    struct jit *jit = self;

    map_each (entry, &jit->programs)
        destroy_program(entry->value);
    map_deinit(&jit->programs);
    v8_builtins_deinit(&jit->builtins);
    for (size_t i = 0; i < COUNT_OF(jit->labels); i++)
        buffer_deinit(&jit->labels[i]);
    memory_free(jit);
}

struct flag_reading {
    uint32_t pid;
    struct host host;
    uint64_t bias;
    enum hotspot_flag flag;
};

static void run_flag_reading(void *self)
{
    struct flag_reading *reading = self;

    reading->flag =
        hotspot_read_flag(reading->pid, &reading->host, reading->bias, "PreserveFramePointer");
}

/* Without the flag, what is in the register often still leads to a frame, but not the caller's. */
static void ask_jvm(const struct runtime_world *world, const struct unwind_input *input,
                    const struct mapping *libjvm, struct program *program)
{
    struct unwound_frame frame;

    if (processes_locate(world->processes, input->process, input->task_ref, libjvm->start,
                         &frame.location) != CUT_NONE ||
        !runtime_host_of(&frame, HOST_HOTSPOT))
        return;

    struct flag_reading wanted = {input->task_ref->pid, *frame.location.object->host,
                                  libjvm->start - frame.location.address};
    struct flag_reading *reading = memory_copy(&wanted, sizeof wanted);
    if (timed_calls_run(world->timed_calls, procfs_resource(wanted.pid), run_flag_reading,
                        memory_free, reading)) {
        program->keeps_frame_pointers = reading->flag;
        memory_free(reading);
    }
}

/* A runtime that writes a jitdump file maps it, so that profilers find it. */
static void survey(const struct runtime_world *world, const struct unwind_input *input,
                   struct program *program)
{
    const struct mapping *mapping;

    for (size_t index = 0; (mapping = address_space_next(process_space(input->process), &index));) {
        if (!mapping->file)
            continue;

        const char *name = file_name_of(mapping->file->path);
        if (text_starts_with(name, "jit-") && text_ends_with(name, ".dump") && program->names &&
            !program->names->dump_path && !program->names->read_bytes)
            program->names->dump_path = memory_copy_string(mapping->file->path);
        if (host_has_v8_name(name))
            program->object = UNWIND_V8_OBJECT;
        if (text_starts_with(name, "libjvm.so")) {
            program->object = UNWIND_JVM_OBJECT;
            if (program->keeps_frame_pointers == HOTSPOT_FLAG_UNKNOWN)
                ask_jvm(world, input, mapping, program);
        }
    }
}

static bool is_jvm(const struct program *program)
{
    return strcmp(program->object, UNWIND_JVM_OBJECT) == 0;
}

static bool send_late_names(const struct jit *jit, const struct program *program)
{
    const struct unwinder_sink *sink = &jit->world->sink;
    struct table *unnamed_addresses = &program->names->unnamed_addresses;
    AUTO_FREE struct buffer *rooms = memory_alloc(unnamed_addresses->count, sizeof *rooms);
    AUTO_ARRAY ARRAY(struct runtime_frame) frames = {0};

    for (uint32_t i = 0; i < unnamed_addresses->count; i++) {
        const struct jit_unnamed *unnamed = table_at(unnamed_addresses, i);
        struct runtime_frame frame = {TOLD_JIT, .address = unnamed->key};

        if (unnamed->name) {
            jit_label_read(unnamed->name, is_jvm(program), &rooms[i], &frame);
            array_push(&frames, frame);
        }
    }

    bool is_sent =
        sink->name_late(sink->context, program->identity, program->object, frames.at, frames.count);
    for (uint32_t i = 0; i < unnamed_addresses->count; i++)
        buffer_deinit(&rooms[i]);
    return is_sent;
}

/* On a busy host any timed call can be late, so the names are not given up with it. */
static bool run_timed(const struct jit *jit, struct program *program, void (*run)(void *))
{
    struct jit_names *names = program->names;

    names->is_shared = true;
    if (!timed_calls_run(jit->world->timed_calls, procfs_resource(names->pid), run,
                         jit_names_release, names)) {
        program->lent = TAKE(program->names);
        return false;
    }
    names->is_shared = false;
    return true;
}

static bool has_names_back(const struct program *program)
{
    return program->lent && !program->lent->is_shared;
}

static size_t held_bytes_of(const struct program *program)
{
    const struct jit_names *names = program->names;

    return names ? jit_map_size_bytes(&names->map) + table_size_bytes(&names->unnamed_addresses)
                 : 0;
}

static void drop_map(void *self)
{
    struct jit_names *names = ((struct program *)self)->names;

    names->is_refused = true;
    jit_map_deinit(&names->map);
    array_deinit(&names->code_checks);
}

static void keep_within_budget(const struct jit *jit, struct program *grown)
{
    struct fair_share budget = {BUDGET_BYTES};

    map_each (entry, &jit->programs) {
        struct program *program = entry->value;

        if (program != grown && program->names)
            fair_share_add(&budget,
                           (struct claim){program->names->uid, held_bytes_of(program), program});
    }
    if (!fair_share_make_room(
            &budget, (struct claim){grown->names->uid, held_bytes_of(grown), grown}, drop_map))
        drop_map(grown);
    array_deinit(&budget.claims);
}

static void refresh(const struct jit *jit, struct program *program, struct files_time time)
{
    program->refreshed_ns = time.now_ns;
    if (has_names_back(program))
        program->names = TAKE(program->lent);

    struct jit_names *names = program->names;
    if (!names)
        return;

    size_t before_bytes = held_bytes_of(program);
    names->is_snapshot = is_jvm(program) && !names->dump_path;
    names->wall_offset_ns = time.wall_offset_ns;
    if (run_timed(jit, program, jit_names_refresh) && names->has_late_names)
        names->has_late_names = !send_late_names(jit, program);
    if (held_bytes_of(program) > before_bytes)
        keep_within_budget(jit, program);
}

static struct program *add_program(struct jit *jit, const struct unwind_input *input)
{
    const struct task_ref *seen = input->task_ref;
    struct program *program = memory_new(struct program);

    *program =
        (struct program){*seen, .object = UNWIND_JIT_OBJECT, .names = memory_new(struct jit_names)};
    *program->names = (struct jit_names){file_duplicate(jit->world->proc_fd), seen->pid, input->uid,
                                         .start_ns = (int64_t)seen->start_ns,
                                         .unnamed_addresses = TABLE_BY_KEY(struct jit_unnamed)};
    /* Another run of profd, or another boot, has other unnamed addresses. */
    snprintf(program->identity, sizeof program->identity, "jit-%u-%08" PRIx32 "%08" PRIx32,
             seen->pid, arc4random(), arc4random());
    destroy_program(map_put(&jit->programs, seen->pid, program));
    return program;
}

/* NULL if there are too many. */
static struct program *find_program(struct jit *jit, const struct unwind_input *input)
{
    const struct task_ref *seen = input->task_ref;
    struct files_time time = processes_time(jit->world->processes);
    struct program *program = map_get(&jit->programs, seen->pid);

    if (!program && jit->programs.count >= MAX_PROGRAMS)
        return NULL;
    if (!program || (seen->exec_count && program->first_seen.exec_count &&
                     (seen->start_ns != program->first_seen.start_ns ||
                      seen->exec_count != program->first_seen.exec_count)))
        program = add_program(jit, input);
    if (program->refreshed_ns != time.now_ns) {
        survey(jit->world, input, program);
        refresh(jit, program, time);
    }
    return program;
}

static const char *find_label(const struct jit *jit, struct program *program, uint64_t address,
                              int64_t time_ns)
{
    if (program->names && jit_names_needs_check(program->names, address))
        run_timed(jit, program, jit_names_check);
    return program->names ? jit_names_find(program->names, address, time_ns) : NULL;
}

static void name_frame(struct jit *jit, struct walk *walk, struct program *program)
{
    struct unwound_frame *frame = &walk->frames[walk->depth - 1];
    size_t index = walk->runtime_frame_count++;
    struct runtime_frame *runtime_frame = &walk->runtime_frames[index];
    const char *label = find_label(jit, program, frame->pc, walk->input->task_ref->time_ns);

    *runtime_frame = (struct runtime_frame){TOLD_JIT, .object = program->object};
    if (label) {
        runtime_frame->key = XXH3_64bits_withSeed(label, strlen(label), (uintptr_t)program->object);
        jit_label_read(label, is_jvm(program), &jit->labels[index], runtime_frame);
    } else if (!program->names) {
        /* Nothing is noted of its code, so it must not share in a name that comes later. */
        runtime_frame->key = (uintptr_t)program->object;
    } else {
        runtime_frame->key =
            XXH3_64bits_withSeed(program->identity, strlen(program->identity), frame->pc);
        runtime_frame->identity = program->identity;
        runtime_frame->address = frame->pc;
    }
    frame->runtime_frame = runtime_frame;
}

static bool has_return_on_top(const struct jit *jit, const struct walk *walk,
                              struct machine *machine, bool only_to_made_code)
{
    struct location location;
    uint64_t top;

    if (!machine_load(machine, machine->registers[REGISTER_SP], &top))
        return false;

    enum cut cut = processes_locate(jit->world->processes, walk->input->process,
                                    walk->input->task_ref, top, &location);
    return cut == CUT_ANONYMOUS_CODE || (!only_to_made_code && cut == CUT_NONE &&
                                         location.object == walk->frames[0].location.object);
}

/* A leaf may be where its frame is not yet set up, or no longer: the frame pointer is then still
 * its caller's, and following it would leave the caller out. */
static bool follow_chain(struct jit *jit, const struct walk *walk, struct position *position)
{
    struct machine *machine = &position->machine;
    uint64_t *registers = machine->registers, slot = registers[REGISTER_SP];
    struct machine_code ahead = {walk->input->code, walk->depth == 1 ? walk->input->code_bytes : 0};
    enum frame_state state = disassembly_frame_state(ahead);
    enum v8_frame whose =
        state == FRAME_IS_SET_UP && walk->depth == 1 && walk->frames[0].location.object
            ? v8_builtins_frame(&jit->builtins, walk->frames[0].location, *machine)
            : V8_FRAME_IS_OWN;

    if (whose != V8_FRAME_IS_OWN &&
        has_return_on_top(jit, walk, machine, whose == V8_FRAME_IS_EITHER))
        state = FRAME_IS_ABSENT;
    else if (whose == V8_FRAME_IS_CALLERS)
        return false;
    if (state == FRAME_IS_SET_UP && (!machine_get(machine, REGISTER_FP, &slot) ||
                                     slot < registers[REGISTER_SP] || slot % WORD_BYTES))
        return false;
    if (state != FRAME_IS_ABSENT &&
        !machine_load(machine, (slot += WORD_BYTES) - WORD_BYTES, &registers[REGISTER_FP]))
        return false;
    registers[REGISTER_SP] = slot + WORD_BYTES;
    machine->unknown = REGISTERS_BEYOND_THE_CHAIN;
    position->is_return = true;
    position->is_doubtful = false;
    return machine_load(machine, slot, &registers[REGISTER_PC]);
}

/* V8's built-in functions are in its file, but were made like the rest, and have no unwind rules.
 */
static bool is_builtin(struct walk *walk, const struct position *position)
{
    const struct unwound_frame *frame = &walk->frames[walk->depth - 1];

    return runtime_host_of(frame, HOST_V8) &&
           cfi_cache_get(walk->cfi_cache, frame->location.object, frame->location.address,
                         position->is_return)
                   .result == CFI_ABSENT;
}

static enum runtime_step step(void *self, struct walk *walk, struct position *position)
{
    bool is_made = !walk->frames[walk->depth - 1].location.object;

    if (!is_made && !is_builtin(walk, position))
        return RUNTIME_PASSES;

    struct program *program = is_made ? find_program(self, walk->input) : NULL;
    if (is_made && (!program || walk->runtime_frame_count == UNWIND_MAX_DEPTH))
        return runtime_end(walk, CUT_ANONYMOUS_CODE);
    if (is_made)
        name_frame(self, walk, program);
    if (is_made && is_jvm(program) && program->keeps_frame_pointers != HOTSPOT_FLAG_ON)
        return runtime_end(walk, program->keeps_frame_pointers == HOTSPOT_FLAG_OFF
                                     ? CUT_NO_FRAME_POINTER
                                     : CUT_ANONYMOUS_CODE);

    position->chain =
        is_made && strcmp(program->object, UNWIND_JIT_OBJECT) == 0 ? CHAIN_ASSUMED : CHAIN_KEPT;
    if (follow_chain(self, walk, position))
        return RUNTIME_STEPPED;
    return runtime_end(walk, walk->input->stack_goes_on ? CUT_TOO_LARGE : CUT_ANONYMOUS_CODE);
}

static bool has_work(const struct jit_names *names, bool is_awaited)
{
    return names->has_new_unnamed || names->has_late_names || names->is_behind ||
           (is_awaited && names->unnamed_addresses.count && !names->has_exited);
}

/* Unnamed addresses are looked after even when their process is no longer sampled. */
static void update(void *self, struct files_time time, bool is_awaited)
{
    struct jit *jit = self;
    AUTO_ARRAY id_numbers gone = {0};
    size_t held_bytes = 0;

    map_each (entry, &jit->programs) {
        struct program *program = entry->value;
        struct jit_names *names = program->names;
        bool is_overdue = time.now_ns > program->refreshed_ns + IDLE_REFRESH_NS;
        bool is_back = has_names_back(program);

        if (is_overdue && !is_back && (!names || names->has_exited || held_bytes > BUDGET_BYTES))
            array_push(&gone, (uint32_t)entry->key);
        else if (is_back || (names && (is_overdue || has_work(names, is_awaited))))
            refresh(jit, program, time);
        held_bytes += held_bytes_of(program);
    }
    array_each (pid, &gone)
        destroy_program(map_remove(&jit->programs, *pid));
}

const struct runtime runtime_jit = {create, destroy, step, .update = update};
