#include "profile/crowd.h"

#include "base/array.h"
#include "base/compress.h"

enum {
    MIN_TASKS = 64,
    HEAVY_SHARE = 100 /* a task with this part of the CPU time is worth its own rows */
};

enum role {
    ROLE_NONE,
    ROLE_ANCESTOR,
    ROLE_MEMBER
};

struct split {
    struct dictionary *dictionary;
    const uint8_t *role_of; /* by task */
    uint32_t pool_task;
};

static uint32_t task_of(const struct dictionary *dictionary, uint32_t labels)
{
    return dictionary_labels(dictionary, labels)->of[LABEL_TASK];
}

static uint8_t *cast_roles(const struct profile *cpu, const struct dictionary *dictionary,
                           int64_t since_ns, uint32_t *members)
{
    AUTO_FREE uint64_t *weight_of = memory_alloc(dictionary->tasks.count, sizeof *weight_of);
    uint8_t *role_of = memory_alloc(dictionary->tasks.count, sizeof *role_of);

    profile_each (row, cpu)
        weight_of[task_of(dictionary, row->key.labels)] += row->amount.weight;
    for (uint32_t id = dictionary->tasks.count - 1; id > 0; id--) {
        const struct task *task = dictionary_task(dictionary, id);

        if (task->key.pid && (int64_t)task->key.start_ns >= since_ns &&
            weight_of[id] <= cpu->total.weight / HEAVY_SHARE) {
            role_of[id] = ROLE_MEMBER;
            ++*members;
        }
        if (role_of[id])
            role_of[task->parent] = ROLE_ANCESTOR;
    }
    return role_of;
}

void crowd_pool_labels(struct labels *labels, uint32_t pool_task)
{
    labels->of[LABEL_TASK] = pool_task;
    labels->of[LABEL_TID] = labels->of[LABEL_EPISODE] = 0;
}

/* The same labels, unless they are a member's. */
static uint32_t pool_for(const struct split *split, uint32_t id)
{
    struct labels labels = *dictionary_labels(split->dictionary, id);

    if (split->role_of[labels.of[LABEL_TASK]] != ROLE_MEMBER)
        return id;
    crowd_pool_labels(&labels, split->pool_task);
    return dictionary_add_labels(split->dictionary, &labels);
}

static void split_profile(const struct split *split, struct profile *profile, struct profile *crowd)
{
    CLEANUP(profile_deinit) struct profile all = *profile;

    profile_init(profile);
    profile_each (row, &all) {
        uint32_t labels = pool_for(split, row->key.labels);

        profile_add(profile, labels, row->key.stack, row->amount);
        if (labels != row->key.labels)
            profile_add(crowd, row->key.labels, row->key.stack, row->amount);
    }
}

static void split_usage(const struct split *split, struct bucket *bucket, struct bucket *crowd)
{
    AUTO_TABLE struct table all = bucket->usage;

    bucket->usage = TABLE_BY_KEY(struct usage_row);
    for (uint32_t i = 0; i < all.count; i++) {
        const struct usage_row *row = table_at(&all, i);
        uint32_t labels = pool_for(split, row->key);

        bucket_add_usage(bucket, labels, &row->usage);
        if (labels != row->key)
            bucket_add_usage(crowd, row->key, &row->usage);
    }
}

uint32_t crowd_count_processes(const struct profile *profile, const struct dictionary *dictionary)
{
    AUTO_TABLE struct table processes = TABLE_OF(struct task_key);

    profile_each (row, profile) {
        struct task_key key =
            dictionary_task(dictionary, task_of(dictionary, row->key.labels))->key;

        key.exec_count = 0;
        table_intern(&processes, &key);
    }
    return processes.count;
}

static int compare_entries(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* An entry is twice the pid, plus 1 for a mere ancestor. */
static void pack_pids(const struct dictionary *dictionary, const uint8_t *role_of, uint32_t tasks,
                      struct buffer *packed)
{
    AUTO_ARRAY ARRAY(uint64_t) entries = {0};
    AUTO_BUFFER struct buffer plain = {0};
    uint64_t before = 0;

    for (uint32_t id = 1; id < tasks; id++) {
        if (role_of[id])
            array_push(&entries, 2 * (uint64_t)dictionary_task(dictionary, id)->key.pid +
                                     (role_of[id] == ROLE_ANCESTOR));
    }
    array_sort(&entries, compare_entries);
    array_each (entry, &entries) {
        buffer_put_uleb(&plain, *entry - before);
        before = *entry;
    }
    compress_pack(&plain, packed);
}

bool crowd_split(struct bucket *bucket, struct dictionary *dictionary, int64_t since_ns,
                 struct bucket *crowd, struct roster *roster)
{
    uint32_t tasks = dictionary->tasks.count, members = 0;
    AUTO_FREE uint8_t *role_of =
        cast_roles(&bucket->profiles[PROFILE_CPU], dictionary, since_ns, &members);

    if (members < MIN_TASKS)
        return false;

    struct split split = {dictionary, role_of,
                          dictionary_add_task(dictionary, (struct task){.key.pid = TASK_POOLED})};
    for (enum profile_kind kind = 0; kind < PROFILE_KIND_COUNT; kind++)
        split_profile(&split, &bucket->profiles[kind], &crowd->profiles[kind]);
    split_usage(&split, bucket, crowd);
    roster->cpu_processes = crowd_count_processes(&crowd->profiles[PROFILE_CPU], dictionary);
    roster->wall_processes = crowd_count_processes(&crowd->profiles[PROFILE_WALL], dictionary);
    pack_pids(dictionary, role_of, tasks, &roster->pids);
    return true;
}

bool roster_has(const struct roster *roster, const struct selector *selector)
{
    AUTO_BUFFER struct buffer plain = {0};

    if (!compress_unpack(&roster->pids, &plain))
        return true;
    for (size_t i = 0; i < json_array_size(selector->values[SELECT_PID]); i++) {
        uint64_t wanted =
            2 * (uint64_t)json_integer_value(json_array_get(selector->values[SELECT_PID], i));
        struct cursor in = cursor_over(plain.at, plain.count);

        for (uint64_t entry = 0; in.left && entry <= wanted;) {
            entry += cursor_uleb(&in);
            if (entry == wanted || (entry == wanted + 1 && selector->children))
                return true;
        }
    }
    return false;
}
