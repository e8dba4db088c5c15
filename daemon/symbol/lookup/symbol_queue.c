#include "symbol/lookup/symbol_queue.h"

#include <sys/param.h>

#include "base/async_close.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"

#define FIRST_LOOKUP_NS NS_PER_S
#define MIN_INTERVAL_NS (5 * NS_PER_S)
#define OLD_FILE_INTERVAL_NS (120 * NS_PER_S)
#define MAX_INTERVAL_NS (900 * NS_PER_S)
#define HOLD_NS (15 * NS_PER_S)
/* A lookup that costs more is not worth bringing forward for a file that can be opened again. */
#define CHEAP_LOOKUP_NS (100 * NS_PER_MS)

enum {
    REST_PER_WORK =
        4000, /* so one file's lookups take 0.025% of a CPU, until the longest interval */
    MAX_FILES = 4096,
    MAX_HELD = 256,
    /* A program that is being worked on is soon rebuilt, and takes its debug info with it. */
    EAGER_LOOKUPS = 4,
    /* A program that is run again and again would have a lookup after each run. */
    REST_PER_EARLY_WORK = 500,
};

static void let_go(struct symbol_queue *queue, struct queued_file *file)
{
    queue->held -= file->fd >= 0;
    async_close(file_take(&file->fd));
    file_close_at(&file->root_fd);
}

static void destroy_file(struct symbol_queue *queue, struct queued_file *file)
{
    let_go(queue, file);
    if (file->search)
        search_destroy(file->search);
    array_deinit(&file->addresses);
    wanted_code_list_deinit(&file->code);
    memory_free(file->identity);
    memory_free(file->path);
    memory_free(file);
}

void symbol_queue_deinit(struct symbol_queue *queue)
{
    map_each (entry, &queue->by_hash)
        destroy_file(queue, entry->value);
    map_deinit(&queue->by_hash);
}

static void forget_idle_files(struct symbol_queue *queue)
{
    struct map all = queue->by_hash;

    queue->by_hash = (struct map){0};
    map_each (entry, &all) {
        struct queued_file *file = entry->value;

        if (file->pins || file->awaits_download || queued_file_due_ns(file) != INT64_MAX)
            map_put(&queue->by_hash, entry->key, file);
        else
            destroy_file(queue, file);
    }
    map_deinit(&all);
}

struct queued_file *symbol_queue_find(const struct symbol_queue *queue, const char *identity)
{
    return map_get(&queue->by_hash, hash_text(identity, 0));
}

struct queued_file *symbol_queue_get(struct symbol_queue *queue, const char *identity,
                                     const char *path, int64_t now_ns)
{
    uint64_t key = hash_text(identity, 0);
    struct queued_file *file = map_get(&queue->by_hash, key);

    if (file)
        return strcmp(file->identity, identity) == 0 ? file : NULL;
    if (queue->by_hash.count >= MAX_FILES && now_ns >= queue->forgotten_ns + NS_PER_S) {
        queue->forgotten_ns = now_ns;
        forget_idle_files(queue);
    }
    if (queue->by_hash.count >= MAX_FILES)
        return NULL;

    file = memory_new(struct queued_file);
    *file = (struct queued_file){.identity = memory_copy_string(identity),
                                 .path = memory_copy_string(path),
                                 .fd = -1,
                                 .root_fd = -1,
                                 .rested_ns = now_ns + FIRST_LOOKUP_NS,
                                 .outcome.needs_files = true};
    map_put(&queue->by_hash, key, file);
    return file;
}

bool symbol_queue_wants_files(const struct symbol_queue *queue, const struct queued_file *file)
{
    return file->fd < 0 && !file->search &&
           (file->outcome.needs_files || file->outcome.wants_spare_code ||
            file->code.addresses.count || file->code.warm_addresses.count) &&
           queue->held < MIN(MAX_HELD, file_descriptor_limit() / 8);
}

void symbol_queue_hold(struct symbol_queue *queue, struct queued_file *file, int fd, int root_fd)
{
    let_go(queue, file);
    file->fd = fd;
    file->root_fd = root_fd;
    /* Only the file's own mount is watched. */
    if (file_place_of(root_fd).mount != file_place_of(fd).mount)
        file_close_at(&file->root_fd);
    queue->held += fd >= 0;
}

void symbol_queue_note_unused(struct symbol_queue *queue, struct queued_file *file, int64_t now_ns)
{
    int64_t cost_ns = file->outcome.cpu_ns * REST_PER_EARLY_WORK;

    if (file->fd >= 0 && file->outcome.can_be_reopened && !file_place_of(file->fd).is_deleted &&
        file->paid_ns > now_ns + (EAGER_LOOKUPS - 1) * cost_ns)
        let_go(queue, file);
    if (file->fd >= 0)
        file->paid_ns = MAX(file->paid_ns, now_ns) + cost_ns;
    if (file->fd >= 0 || file->is_in_lookup)
        file->released_ns = file->released_ns ?: now_ns;
}

void symbol_queue_release(struct symbol_queue *queue, struct queued_file *file,
                          struct search *search)
{
    queue->held -= file->fd >= 0;
    search->binary.fd = file_take(&file->fd);
    search->root_fd = file_take(&file->root_fd);
}

int64_t queued_file_due_ns(const struct queued_file *file)
{
    if (file->demands > file->demands_met || file->search || (file->released_ns && file->fd >= 0) ||
        file->addresses.count > SYMBOL_QUEUE_MAX_ADDRESSES)
        return 0;
    if (!file->addresses.count || file->awaits_download)
        return INT64_MAX;
    return file->fd >= 0 ? MIN(file->rested_ns, file->grown_ns + HOLD_NS) : file->rested_ns;
}

/* Less is at stake where the file is held for its code alone, and not for its debug info. */
static bool can_wait_unheld(const struct queued_file *file, int64_t now_ns)
{
    bool is_dear = file->outcome.cpu_ns > CHEAP_LOOKUP_NS;
    bool is_settled = file->lookups >= EAGER_LOOKUPS || file->outcome.is_old;

    return queued_file_due_ns(file) > 0 && now_ns < file->rested_ns &&
           file->outcome.can_be_reopened &&
           (file->outcome.needs_files ? is_dear && is_settled : is_dear || is_settled);
}

struct queued_file *symbol_queue_next(struct symbol_queue *queue, int64_t now_ns, int64_t *again_ns)
{
    struct queued_file *next = NULL;

    *again_ns = INT64_MAX;
    map_each (entry, &queue->by_hash) {
        struct queued_file *file = entry->value;

        if (file->fd >= 0 && now_ns >= file->grown_ns + HOLD_NS &&
            (file->awaits_download || can_wait_unheld(file, now_ns)))
            let_go(queue, file);

        /* Of those that queries wait for, the cheap ones go first. */
        int64_t due_ns = queued_file_due_ns(file) ?: file->outcome.cpu_ns / NS_PER_MS;
        if (due_ns < *again_ns) {
            *again_ns = due_ns;
            next = file;
        }
    }
    return *again_ns <= now_ns ? next : NULL;
}

struct queued_file *symbol_queue_next_waiting(struct symbol_queue *queue)
{
    struct queued_file *next = NULL;

    map_each (entry, &queue->by_hash) {
        struct queued_file *file = entry->value;

        if (file->was_sampled && (!next || file->fd >= 0))
            next = file;
    }
    return next;
}

void queued_file_postpone(struct queued_file *file, struct lookup_outcome outcome, int64_t now_ns)
{
    int64_t least_ns = outcome.is_old ? OLD_FILE_INTERVAL_NS : MIN_INTERVAL_NS;

    outcome.cpu_ns = outcome.cpu_ns ?: file->outcome.cpu_ns;
    file->outcome = outcome;
    file->lookups += outcome.cpu_ns > 0;
    file->interval_ns = MAX(MAX(2 * file->interval_ns, least_ns), outcome.cpu_ns * REST_PER_WORK);
    file->interval_ns = MIN(file->interval_ns, MAX_INTERVAL_NS);
    file->rested_ns = now_ns + file->interval_ns;
}
