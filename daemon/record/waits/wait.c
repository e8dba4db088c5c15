#include "record/waits/wait.h"

#include <linux/futex.h>

#include "base/hash.h"
#include "record/waits/cause.h"
#include "symbol/demangle.h"

enum {
    SITE_LIMIT = 1 << 20
};

struct labels wait_labels(struct scan *scan, const struct thread *thread, enum cause cause,
                          const char *state)
{
    struct labels labels = *dictionary_labels(scan->dictionary, thread->labels);

    labels.of[LABEL_TID] = thread->tid;
    labels.of[LABEL_CAUSE] = cause;
    labels.of[LABEL_STATE] = dictionary_add_string(scan->dictionary, state);
    return labels;
}

static uint32_t hash_stack(const struct dictionary *dictionary, uint32_t stack)
{
    uint64_t hash = 0;

    for (; stack; stack = dictionary_stack(dictionary, stack)->caller) {
        const char *name = dictionary_string(dictionary, dictionary_leaf(dictionary, stack)->name);

        if (dictionary_leaf_kind(dictionary, stack) != CODE_KERNEL)
            hash = hash_text(name, hash);
    }
    return (uint32_t)(hash % SITE_LIMIT) + 1;
}

/* A futex is worth telling from others only if it may be a lock's. */
static void set_target(struct dictionary *dictionary, const struct thread_event *event,
                       const struct wait_rule *rule, uint32_t stack, struct labels *labels)
{
    const char *name = rule ? rule->target : NULL, *target = name ?: event->target ?: "";
    bool can_be_blamed = cause_can_be_blamed(labels->of[LABEL_CAUSE]);
    AUTO_FREE char *with_address = name && rule->owner == event->lock.source && event->lock.address
                                       ? memory_format("%s 0x%llx", name, event->lock.address)
                                       : NULL;

    if (name || event->target_kind != TARGET_FUTEX || can_be_blamed)
        labels->of[LABEL_TARGET] = dictionary_add_string(dictionary, with_address ?: target);
    if (can_be_blamed && (name ? !with_address && !rule->is_unique : !*target))
        labels->of[LABEL_SITE] = hash_stack(dictionary, stack);
}

struct wait wait_describe(struct scan *scan, struct rule_cache *rules, const struct thread *thread,
                          const struct thread_event *event, uint32_t stack)
{
    struct dictionary *dictionary = scan->dictionary;
    struct judgement judgement = cause_of_wait(event, rules, stack);
    struct labels labels = wait_labels(scan, thread, judgement.cause, (char[]){event->state, '\0'});
    uint32_t wchan = stack;

    for (unsigned i = 0; i < event->wchan_depth; i++)
        wchan = dictionary_stack(dictionary, wchan)->caller;
    if (dictionary_leaf_kind(dictionary, wchan) == CODE_KERNEL) {
        AUTO_BUFFER struct buffer name = {0};

        demangle(dictionary_string(dictionary, dictionary_leaf(dictionary, wchan)->name), &name);
        labels.of[LABEL_WCHAN] = dictionary_add_string(dictionary, buffer_string(&name));
    }
    /* mutex_lock is worth a frame. That a sleeping thread is in `schedule` is not. */
    if (strstr(dictionary_string(dictionary, dictionary_leaf(dictionary, stack)->name), "schedule"))
        stack = wchan;
    labels.of[LABEL_SYSCALL] = dictionary_add_string(dictionary, event->syscall ?: "");
    set_target(dictionary, event, judgement.rule, stack, &labels);
    labels.of[LABEL_IOWAIT] = event->iowait;
    return (struct wait){.labels = dictionary_add_labels(dictionary, &labels),
                         .stack = stack,
                         .since_ns = (scan->previous_ns + scan->time_ns) / 2,
                         .seen_ns = scan->time_ns,
                         .trusted = event->lock.source == LOCK_OF_FILE ? LOCK_OF_FILE
                                    : judgement.rule                   ? judgement.rule->owner
                                                                       : LOCK_NONE,
                         .is_shared = event->lock.source == LOCK_OF_LIBC &&
                                      !(event->arguments[1] & FUTEX_PRIVATE_FLAG),
                         .lock = event->lock};
}
