/* CRuby: the BPF programs report a thread's Ruby frames, which are named from the process's memory
 * and put among the native ones. */
#include "base/clock.h"
#include "base/text.h"
#include "runtime/ruby/compiled.h"
#include "runtime/ruby/frames.h"
#include "runtime/ruby/wait_rules.h"
#include "runtime/runtime.h"

#define LEARNING_LASTS_NS (300 * NS_PER_MS)
#define FAST_LEARNING_INTERVAL_NS (10 * NS_PER_MS)

enum {
    FAST_LEARNING_SAMPLES = 4 /* in one drain */
};

struct ruby {
    const struct walk_context *context;
    struct targets *targets;
    struct ruby_splicer splicer;
    int64_t learnt_ns;       /* when a sample last had new code */
    size_t learning_samples; /* those that had any, since the last update */
    int64_t fast_until_ns;
};

static void *create(const struct walk_context *context)
{
    struct ruby *ruby = memory_new(struct ruby);

    ruby->context = context;
    ruby->targets = targets_create(context, &ruby_processes);
    ruby_splicer_init(&ruby->splicer, ruby->targets);
    return ruby;
}

static void destroy(void *self)
{
    struct ruby *ruby = self;

    ruby_splicer_deinit(&ruby->splicer);
    targets_destroy(ruby->targets);
    memory_free(ruby);
}

/* New code wakes the recorder, though not every time. So early drains are needed only while new
 * code keeps coming. Where it comes faster than the drains, as from templates that are evaluated
 * again and again, each collection frees what has not been read. */
static int64_t update(void *self, struct files_time time, bool is_awaited)
{
    struct ruby *ruby = self;
    int64_t due_ns = targets_update(ruby->targets, time, is_awaited);

    if (ruby->learning_samples >= FAST_LEARNING_SAMPLES)
        ruby->fast_until_ns = time.now_ns + LEARNING_LASTS_NS;
    ruby->learning_samples = 0;
    if (time.now_ns < ruby->fast_until_ns)
        return time.now_ns + FAST_LEARNING_INTERVAL_NS;
    return time.now_ns < ruby->learnt_ns + LEARNING_LASTS_NS ? due_ns : INT64_MAX;
}

static void set_config(const struct ruby *ruby, const struct task_ref *task_ref,
                       const struct ruby_info *info)
{
    walk_set_config(ruby->context, task_ref, RUNTIME_RUBY, &info->config, sizeof info->config);
}

static bool attach(void *self, struct process *process, const struct task_ref *task_ref)
{
    struct ruby *ruby = self;
    const struct ruby_info *info = walk_find_runtime(ruby->context, process, task_ref,
                                                     cruby_has_name, RUNTIME_RUBY, &(uint64_t){0});

    if (info)
        set_config(ruby, task_ref, info);
    return info;
}

static enum runtime_step step(void *self, struct walk *walk, struct position *position)
{
    struct unwound_frame *frame = &walk->frames[walk->depth - 1];
    struct ruby *ruby = self;

    if (frame->location.object || (walk->input->report && !walk_report(walk, RUNTIME_RUBY)) ||
        walk->runtime_frame_count == UNWIND_MAX_DEPTH)
        return RUNTIME_DECLINED;

    const struct target *target = targets_find(ruby->targets, walk);
    struct machine caller = position->machine;
    if (!target || !ruby_leave_compiled(ruby->context, ruby_heap_of(target), walk, &caller))
        return RUNTIME_DECLINED;
    frame->runtime_frame =
        targets_frame(ruby->targets, NULL, walk, (struct source_frame){0}).runtime_frame;
    *position = (struct position){.machine = caller, .is_return = true};
    return RUNTIME_STEPPED;
}

static const struct ruby_info *find_info(const struct walk *walk)
{
    const struct ruby_info *info = NULL;

    for (size_t i = 0; i < walk->depth && !info; i++)
        info = walk_runtime_info(&walk->frames[i], RUNTIME_RUBY);
    return info;
}

static void finish(void *self, struct walk *walk)
{
    const struct runtime_report *report = walk_report(walk, RUNTIME_RUBY);
    const struct ruby_info *info = find_info(walk);
    struct ruby *ruby = self;

    if (info && !report)
        set_config(ruby, walk->input->task_ref, info);
    if (!info || !report || !ruby_frame_count(report->size_bytes - RUNTIME_REPORT_HEAD_BYTES))
        return;

    struct target *target = targets_find(ruby->targets, walk);
    if (target && !targets_run(ruby->targets, target, walk, ruby_learn_functions))
        target = NULL;
    if (target && target->remote.has_missed) {
        ruby->learnt_ns = processes_time(ruby->context->processes).now_ns;
        ruby->learning_samples++;
    }
    ruby_splice(&ruby->splicer, target, info, walk);
}

static bool is_dependency(const char *function, const char *file)
{
    return text_matches("*/gems/* */vendor_ruby/* */site_ruby/*", file);
}

/* A method in C has no file. */
static bool is_library(const char *function, const char *file)
{
    return !*file || text_starts_with(file, "<internal:") ||
           (text_matches("*/lib*/ruby/[0-9]* /usr/share/ruby/*", file) &&
            !is_dependency(function, file));
}

/* A stripped build has no name for its loop, but it has for what leads there. */
static const struct interpreter interpreters[] = {
    {.name = "Ruby",
     .files = "ruby ruby[0-9]* libruby.so* libruby-[0-9]* libruby[0-9]*",
     .functions = "rb_vm_exec vm_exec* ruby_run_node rb_yield* rb_vm_invoke_* rb_ensure",
     .code_kind = RUBY_CODE_KIND,
     .remedy = "profd reads " CRUBY_VERSIONS ", and needs BPF for that"},
    {.name = "mruby", .files = "mruby libmruby*"},
    {0},
};

const struct runtime runtime_ruby = {
    .name = "ruby",
    .otel_frame_type = "ruby",
    .code_kind = RUBY_CODE_KIND,
    .detect = cruby_detect,
    .walk = {.create = create,
             .destroy = destroy,
             .step = step,
             .finish = finish,
             .attach = attach,
             .update = update},
    .interpreters = interpreters,
    .note_on_lines =
        "what YJIT or ZJIT has compiled counts for the first line of its method or block",
    .is_library = is_library,
    .is_dependency = is_dependency,
    .collectors = RUBY_COLLECTOR_FRAME,
    .wait_rules = ruby_wait_rules,
};
