#include "store/debug_info_queue.h"

void debug_info_queue_deinit(struct debug_info_queue *queue)
{
    while (queue->entries.count)
        debug_info_queue_drop_first(queue);
    array_deinit(&queue->entries);
}

void debug_info_queue_drop_first(struct debug_info_queue *queue)
{
    struct queued_debug_info *first = queue->entries.at[0];

    array_remove(&queue->entries, 0);
    queue->size_bytes -= first->size_bytes;
    memory_free(first->identity);
    memory_free(first->path);
    buffer_deinit(&first->packed);
    kept_code_list_deinit(&first->code);
    memory_free(first);
}

void debug_info_queue_add(struct debug_info_queue *queue, const char *identity, const char *path,
                          const struct buffer *debug_info, kept_code_list *code)
{
    struct queued_debug_info *queued = memory_new(struct queued_debug_info);

    *queued = (struct queued_debug_info){.identity = memory_copy_string(identity),
                                         .path = memory_copy_string(path)};
    buffer_put(&queued->packed, debug_info->at, debug_info->count);
    queued->size_bytes = debug_info->count;
    if (code) {
        queued->code = *code;
        *code = (kept_code_list){0};
    }
    array_each (kept, &queued->code)
        queued->size_bytes += kept->packed.count;
    queue->size_bytes += queued->size_bytes;
    array_push(&queue->entries, queued);
}

bool debug_info_queue_find(const struct debug_info_queue *queue, const char *identity,
                           struct buffer *debug_info)
{
    for (size_t i = queue->entries.count; i-- > 0;) {
        const struct queued_debug_info *queued = queue->entries.at[i];

        if (strcmp(queued->identity, identity) == 0) {
            buffer_put(debug_info, queued->packed.at, queued->packed.count);
            return true;
        }
    }
    return false;
}

void debug_info_queue_list_code(const struct debug_info_queue *queue, const char *identity,
                                uint64_t start, kept_code_list *list)
{
    for (size_t i = queue->entries.count; i-- > 0;) {
        if (strcmp(queue->entries.at[i]->identity, identity) != 0)
            continue;
        array_each (kept, &queue->entries.at[i]->code) {
            struct kept_code copy = {
                .start = kept->start, .size_bytes = kept->size_bytes, .sources = kept->sources};

            if (kept->start == start)
                buffer_put(&copy.packed, kept->packed.at, kept->packed.count);
            array_push(list, copy);
        }
    }
}
