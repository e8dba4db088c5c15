/* Follows the recipe for a thread's process, if it has one. The program that includes this defines
 * read_user first, which leaves zeros where it cannot read. */
#pragma once

#include "capture/kitchen.h"
#include "capture/task.bpf.h"

enum {
    SEEN_CODE_SLOTS = 4096,
    GLIBC_KEYS = 0x310, /* from the thread pointer: the values of its first 32 keys */
};

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, SAMPLER_MAX_RECIPES);
    __type(key, __u32);
    __type(value, struct recipe);
} recipes SEC(".maps");

struct cook {
    struct kitchen *kitchen;
    struct task_struct *task;
};

__u32 seen_code[SEEN_CODE_SLOTS];

static __always_inline __u64 read_word(struct cook *cook, __u64 address)
{
    __u64 word;

    read_user(cook->task, &word, sizeof word, address);
    return word;
}

#include "capture/go.bpf.h"
#include "capture/python.bpf.h"

/* A child that has not executed anything is a copy of its parent. */
static __always_inline const struct recipe *find_recipe(struct task_struct *task, __u32 pid)
{
    const struct recipe *recipe = bpf_map_lookup_elem(&recipes, &pid);
    __u32 exec_count = task->self_exec_id;

    if (recipe && recipe->start_ns == task->group_leader->start_time)
        return recipe->exec_count == exec_count ? recipe : NULL;

    struct task_struct *parent = BPF_CORE_READ(task, real_parent, group_leader);
    __u32 parent_pid = visible_id((__u64)parent);
    recipe = bpf_map_lookup_elem(&recipes, &parent_pid);
    return recipe && recipe->exec_count == exec_count &&
                   recipe->start_ns == BPF_CORE_READ(parent, start_time)
               ? recipe
               : NULL;
}

/* Returns whether the kitchen has a report. */
static __always_inline bool follow_recipe(struct kitchen *kitchen, struct task_struct *task,
                                          __u32 pid, __u64 sp, __u64 goroutine_register)
{
    const struct recipe *recipe = settings.follows_recipes ? find_recipe(task, pid) : NULL;
    struct cook cook = {kitchen, task};

    kitchen->stack_top = kitchen->unseen = 0;
    if (!recipe)
        return false;
    kitchen->recipe = *recipe;
    kitchen->sp = sp;
    kitchen->thread_pointer = arch_thread_pointer(task);
    kitchen->goroutine_register = goroutine_register;
    kitchen->report.kind = recipe->kind;
    kitchen->report.is_partial = false;
    if (recipe->kind == RECIPE_PYTHON)
        python_report(&cook);
    else
        go_report(&cook);
    return true;
}
