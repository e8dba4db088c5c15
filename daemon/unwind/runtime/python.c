/* CPython: the BPF programs report a thread's Python frames, and each run of them takes the place
 * of the native frame of the interpreter's loop that runs it. That frame is known by an address in
 * it, so no symbol is needed. */
#include "object/cpython.h"
#include "unwind/runtime/python_code.h"
#include "unwind/runtime/runtime.h"

struct python {
    const struct runtime_world *world;
    struct python_codes codes;
    struct unwound_frame spliced[UNWIND_MAX_DEPTH];
};

static void *create(const struct runtime_world *world)
{
    struct python *python = memory_new(struct python);

    python->world = world;
    python_codes_init(&python->codes);
    return python;
}

static void destroy(void *self)
{
    python_codes_deinit(&((struct python *)self)->codes);
    memory_free(self);
}

/* `bias` is what the process adds to the file's addresses. */
static void set_config(const struct python *python, const struct task_ref *task_ref,
                       const struct host *host, uint64_t bias)
{
    struct runtime_config config = {.kind = RUNTIME_PYTHON, .python = host->python};

    config.python.interpreters += bias;
    config.python.code_type += bias;
    runtime_set_config(python->world, task_ref, config);
}

static bool attach(void *self, struct process *process, const struct task_ref *task_ref)
{
    struct python *python = self;
    struct unwound_frame frame;
    const struct mapping *mapping;

    for (size_t index = 0; (mapping = address_space_next(process_space(process), &index));) {
        if (mapping->file && cpython_has_name(mapping->file->path) &&
            processes_locate(python->world->processes, process, task_ref, mapping->start,
                             &frame.location) == CUT_NONE &&
            runtime_host_of(&frame, HOST_PYTHON)) {
            set_config(python, task_ref, frame.location.object->host,
                       mapping->start - frame.location.address);
            return true;
        }
    }
    return false;
}

static bool is_in_frame(const struct walk *walk, size_t index, uint64_t address)
{
    return index + 1 < walk->depth && walk->frames[index].sp <= address &&
           address < walk->frames[index + 1].sp &&
           runtime_host_of(&walk->frames[index], HOST_PYTHON);
}

struct splice {
    struct python *python;
    struct walk *walk;
    struct python_thread thread;
    size_t depth;
};

static void put(struct splice *splice, struct unwound_frame frame)
{
    if (splice->depth < UNWIND_MAX_DEPTH)
        splice->python->spliced[splice->depth++] = frame;
    else
        splice->walk->cut = CUT_TOO_DEEP;
}

static void put_python(struct splice *splice, const struct python_frame *first,
                       const struct python_frame *end)
{
    struct walk *walk = splice->walk;

    for (; first < end && walk->runtime_frame_count < UNWIND_MAX_DEPTH; first++) {
        walk->runtime_frames[walk->runtime_frame_count] =
            python_codes_frame(&splice->python->codes, splice->thread, first);
        put(splice, (struct unwound_frame){.runtime_frame =
                                               &walk->runtime_frames[walk->runtime_frame_count++]});
    }
}

/* A run that no native frame claims is left out, unless the native stack is cut: then its place is
 * in the part that is missing. */
static void splice_in(struct splice *splice, const struct python_frame *next, size_t count)
{
    struct walk *walk = splice->walk;
    const struct python_frame *end = next + count, *last = next;

    for (size_t i = 0; i < walk->depth; i++) {
        while (last < end && !last->anchor)
            last++;
        if (last < end &&
            is_in_frame(walk, i, walk->input->registers[REGISTER_SP] + last->anchor - 1)) {
            put_python(splice, next, ++last);
            next = last;
        } else if (count == PYTHON_MAX_FRAMES && last == end &&
                   runtime_host_of(&walk->frames[i], HOST_PYTHON)) {
            walk->cut = CUT_TOO_DEEP;
            break;
        } else {
            put(splice, walk->frames[i]);
        }
    }
    if (walk->cut != CUT_NONE)
        put_python(splice, next, end);
    memcpy(walk->frames, splice->python->spliced, splice->depth * sizeof *walk->frames);
    walk->depth = splice->depth;
}

static void finish(void *self, struct walk *walk)
{
    const struct runtime_report *report = runtime_report_of(walk, RUNTIME_PYTHON);
    const struct unwind_input *input = walk->input;
    const struct unwound_frame *frame = walk->frames;
    struct python *python = self;

    while (frame < walk->frames + walk->depth && !runtime_host_of(frame, HOST_PYTHON))
        frame++;
    if (frame == walk->frames + walk->depth)
        return;

    const struct host *host = frame->location.object->host;
    if (!report) {
        set_config(python, input->task_ref, host, frame->pc - frame->location.address);
        return;
    }

    struct splice splice = {python, walk, {input->task_ref, input->uid, &host->python}};
    size_t count =
        (report->size_bytes - offsetof(struct runtime_report, frames)) / sizeof *report->frames;
    python_codes_learn(&python->codes, python->world->timed_calls, splice.thread, report->frames,
                       count);
    splice_in(&splice, report->frames, count);
}

const struct runtime runtime_python = {create, destroy, .finish = finish, .attach = attach};
