/* Code that a JIT compiler has made: it is walked by its frame pointers, and named by the perf map
 * or jitdump file that its runtime writes. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/fair_share.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/map.h"
#include "base/text.h"
#include "runtime/perfmap/interpreters.h"
#include "runtime/perfmap/jit_names.h"
#include "runtime/runtime.h"

#define IDLE_REFRESH_NS (5 * NS_PER_S)
#define BUDGET_BYTES (64 * MIB)

enum {
    MAX_PROGRAMS = 512
};

static const struct jit_compiler any_compiler = {.object = "[jit]"};

/* One that has been seen in JIT code. */
struct program {
    struct task_ref first_seen;
    char identity[64];
    const struct jit_compiler *compiler;

    struct jit_names *names; /* NULL from a timed call that failed until the next that does not */
    struct jit_names *lent;  /* where they are meanwhile */
    int64_t refreshed_ns;
};

struct jit {
    const struct walk_context *context;
    struct map programs;
    struct buffer labels[UNWIND_MAX_DEPTH]; /* by runtime frame */
};

static void *create(const struct walk_context *context)
{
    struct jit *jit = memory_new(struct jit);

    jit->context = context;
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
    for (size_t i = 0; i < COUNT_OF(jit->labels); i++)
        buffer_deinit(&jit->labels[i]);
    memory_free(jit);
}

/* A runtime that writes a jitdump file maps it, so that profilers find it. */
static void find_dump(const struct unwind_input *input, struct jit_names *names)
{
    const struct mapping *mapping;

    for (size_t index = 0; names && !names->dump_path && !names->read_bytes &&
                           (mapping = address_space_next(process_space(input->process), &index));) {
        const char *path = mapping->file ? mapping->file->path : "", *name = file_name_of(path);

        if (text_starts_with(name, "jit-") && text_ends_with(name, ".dump"))
            names->dump_path = memory_copy_string(path);
    }
}

static bool send_late_names(const struct jit *jit, const struct program *program)
{
    const struct unwinder_sink *sink = &jit->context->sink;
    struct table *unnamed_addresses = &program->names->unnamed_addresses;
    AUTO_FREE struct buffer *rooms = memory_alloc(unnamed_addresses->count, sizeof *rooms);
    AUTO_ARRAY ARRAY(struct runtime_frame) frames = {0};

    for (uint32_t i = 0; i < unnamed_addresses->count; i++) {
        const struct jit_unnamed *unnamed = table_at(unnamed_addresses, i);
        struct runtime_frame frame = {.code_kind = CODE_JIT, .address = unnamed->key};

        if (unnamed->name) {
            runtime_read_label(unnamed->name, &rooms[i], &frame);
            array_push(&frames, frame);
        }
    }

    bool is_sent = sink->name_late(sink->context, program->identity, program->compiler->object,
                                   frames.at, frames.count);
    for (uint32_t i = 0; i < unnamed_addresses->count; i++)
        buffer_deinit(&rooms[i]);
    return is_sent;
}

/* On a busy host any timed call can be late, so the names are not given up with it. */
static bool run_timed(const struct jit *jit, struct program *program, void (*run)(void *))
{
    struct jit_names *names = program->names;

    names->is_shared = true;
    if (!timed_calls_run(jit->context->timed_calls, procfs_resource(names->pid), run,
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
}

static void keep_within_budget(const struct jit *jit, struct program *grown)
{
    struct fair_share budget = {.limit_bytes = BUDGET_BYTES};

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

    *program = (struct program){
        .first_seen = *seen, .compiler = &any_compiler, .names = memory_new(struct jit_names)};
    *program->names = (struct jit_names){.proc_fd = file_duplicate(jit->context->proc_fd),
                                         .pid = seen->pid,
                                         .uid = input->uid,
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
    struct files_time time = processes_time(jit->context->processes);
    struct program *program = map_get(&jit->programs, seen->pid);

    if (!program && jit->programs.count >= MAX_PROGRAMS)
        return NULL;
    if (!program || (seen->exec_count && program->first_seen.exec_count &&
                     (seen->start_ns != program->first_seen.start_ns ||
                      seen->exec_count != program->first_seen.exec_count)))
        program = add_program(jit, input);
    if (program->refreshed_ns != time.now_ns) {
        find_dump(input, program->names);
        refresh(jit, program, time);
    }
    return program;
}

static void name_frame(struct jit *jit, struct walk *walk, struct program *program)
{
    struct unwound_frame *frame = &walk->frames[walk->depth - 1];
    size_t index = walk->runtime_frame_count++;
    struct runtime_frame *runtime_frame = &walk->runtime_frames[index];
    const char *label =
        program->names ? jit_names_find(program->names, frame->pc, walk->input->task_ref->time_ns)
                       : NULL;

    *runtime_frame =
        (struct runtime_frame){.code_kind = CODE_JIT,
                               .object = program->compiler->object,
                               .stand_in = walk->unknown_version ? UNKNOWN_VERSION_NAME : NULL};
    if (label) {
        runtime_frame->key = hash_text(label, (uintptr_t)program->compiler->object);
        runtime_read_label(label, &jit->labels[index], runtime_frame);
    } else if (!program->names) {
        /* Nothing is noted of its code, so it must not share in a name that comes later. */
        runtime_frame->key = (uintptr_t)program->compiler->object;
    } else {
        runtime_frame->key = hash_text(program->identity, frame->pc);
        runtime_frame->identity = program->identity;
        runtime_frame->address = frame->pc;
    }
    frame->runtime_frame = runtime_frame;
}

/* Where a call leaves its return address in a register, a leaf often makes no frame at all. One
 * that has a frame has that address in it too, or has since made a call of its own. */
static bool may_lack_frame(const struct program *program, struct machine *machine)
{
    uint64_t link, fp, saved_link;

    if (!ARCH_HAS_LINK_REGISTER || !program->names || !arch_leaf_return_address(machine, &link) ||
        !machine_get(machine, REGISTER_FP, &fp) ||
        !machine_load(machine, fp + ARCH_WORD_BYTES, &saved_link))
        return false;

    const struct jit_map *map = &program->names->map;
    const struct jit_entry *caller = jit_map_find(map, link - 1);
    return caller && caller != jit_map_find(map, machine->registers[REGISTER_PC]) &&
           link != arch_code_address(saved_link);
}

static enum runtime_step step(void *self, struct walk *walk, struct position *position)
{
    if (walk->frames[walk->depth - 1].location.object)
        return RUNTIME_DECLINED;

    struct program *program = find_program(self, walk->input);
    if (!program || walk->runtime_frame_count == UNWIND_MAX_DEPTH)
        return walk_end(walk, CUT_ANONYMOUS_CODE);
    program->compiler = walk->unknown_version ?: &any_compiler;
    name_frame(self, walk, program);
    if (position->is_in_stub) {
        position->is_in_stub = false;
        return arch_step_from_stub(&position->machine, true) ? RUNTIME_STEPPED
                                                             : walk_end_chain(walk);
    }

    enum frame_state state = walk_frame_state(walk);
    if (state == FRAME_IS_SET_UP && may_lack_frame(program, &position->machine))
        return walk_end(walk, CUT_ANONYMOUS_CODE);
    position->chain = position->chain == CHAIN_KEPT ? CHAIN_KEPT : CHAIN_ASSUMED;
    return walk_follow_frame_pointer(walk, position, state);
}

static bool has_work(const struct jit_names *names, bool is_awaited)
{
    return names->has_new_unnamed || names->has_late_names || names->is_behind ||
           (is_awaited && names->unnamed_addresses.count && !names->has_exited);
}

/* Unnamed addresses are looked after even when their process is no longer sampled. */
static int64_t update(void *self, struct files_time time, bool is_awaited)
{
    struct jit *jit = self;
    AUTO_ARRAY id_list gone = {0};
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
    return INT64_MAX;
}

/* Stubs, and code with no name, have neither a file nor parameters. */
static bool is_library(const char *function, const char *file)
{
    return !*file && !strchr(function, '(');
}

const struct runtime runtime_perfmap = {
    .name = "perfmap",
    .code_kind = CODE_JIT,
    .walk = {.create = create, .destroy = destroy, .step = step, .update = update},
    .jit = &any_compiler,
    .interpreters = other_interpreters,
    .is_library = is_library,
};
