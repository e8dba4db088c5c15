/* Follows the config for a thread's process, if it has one. The program that includes this defines
 * read_user first, which leaves zeros where it cannot read. */
#pragma once

#include "capture/bpf/scratch.h"
#include "capture/bpf/task.bpf.h"

enum {
    SEEN_CODE_SLOTS = 4096,
    GLIBC_KEYS = 0x310, /* from the thread pointer: the values of its first 32 keys */
};

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, SAMPLER_MAX_CONFIGS);
    __type(key, __u32);
    __type(value, struct runtime_config);
} runtime_configs SEC(".maps");

struct reader_context {
    struct reader_scratch *scratch;
    struct task_struct *task;
};

__u32 seen_code[SEEN_CODE_SLOTS];

static __always_inline __u64 read_word(struct reader_context *walk, __u64 address)
{
    __u64 word;

    read_user(walk->task, &word, sizeof word, address);
    return word;
}

#include "capture/bpf/go.bpf.h"
#include "capture/bpf/python.bpf.h"

/* A child that has not executed anything is a copy of its parent. */
static __always_inline const struct runtime_config *find_config(struct task_struct *task, __u32 pid)
{
    const struct runtime_config *config = bpf_map_lookup_elem(&runtime_configs, &pid);
    __u32 exec_count = task->self_exec_id;

    if (config && config->start_ns == task->group_leader->start_time)
        return config->exec_count == exec_count ? config : NULL;

    struct task_struct *parent = BPF_CORE_READ(task, real_parent, group_leader);
    __u32 parent_pid = visible_id((__u64)parent);
    config = bpf_map_lookup_elem(&runtime_configs, &parent_pid);
    return config && config->exec_count == exec_count &&
                   config->start_ns == BPF_CORE_READ(parent, start_time)
               ? config
               : NULL;
}

/* Returns whether the scratch has a report. */
static __always_inline bool read_runtime(struct reader_scratch *scratch, struct task_struct *task,
                                         __u32 pid, __u64 sp, __u64 goroutine_register)
{
    const struct runtime_config *config = settings.reads_runtimes ? find_config(task, pid) : NULL;
    struct reader_context walk = {scratch, task};

    scratch->stack_top = scratch->unseen = 0;
    if (!config)
        return false;
    scratch->config = *config;
    scratch->sp = sp;
    scratch->thread_pointer = arch_thread_pointer(task);
    scratch->goroutine_register = goroutine_register;
    scratch->report.kind = config->kind;
    scratch->report.is_partial = false;
    if (config->kind == RUNTIME_PYTHON)
        python_report(&walk);
    else
        go_report(&walk);
    return true;
}
