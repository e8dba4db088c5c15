#include "store/notes_queue.h"

void notes_queue_deinit(struct notes_queue *queue)
{
    while (queue->entries.count)
        notes_queue_drop_first(queue);
    array_deinit(&queue->entries);
}

void notes_queue_drop_first(struct notes_queue *queue)
{
    struct queued_notes *first = queue->entries.at[0];

    array_remove(&queue->entries, 0);
    queue->size_bytes -= first->size_bytes;
    memory_free(first->identity);
    memory_free(first->path);
    buffer_deinit(&first->packed);
    kept_code_list_deinit(&first->code);
    memory_free(first);
}

void notes_queue_add(struct notes_queue *queue, const char *identity, const char *path,
                     const struct buffer *notes, kept_code_list *code)
{
    struct queued_notes *queued = memory_new(struct queued_notes);

    *queued = (struct queued_notes){memory_copy_string(identity), memory_copy_string(path)};
    buffer_put(&queued->packed, notes->at, notes->count);
    queued->size_bytes = notes->count;
    if (code) {
        queued->code = *code;
        *code = (kept_code_list){0};
    }
    array_each (kept, &queued->code)
        queued->size_bytes += kept->packed.count;
    queue->size_bytes += queued->size_bytes;
    array_push(&queue->entries, queued);
}

bool notes_queue_find(const struct notes_queue *queue, const char *identity, struct buffer *notes)
{
    for (size_t i = queue->entries.count; i-- > 0;) {
        const struct queued_notes *queued = queue->entries.at[i];

        if (strcmp(queued->identity, identity) == 0) {
            buffer_put(notes, queued->packed.at, queued->packed.count);
            return true;
        }
    }
    return false;
}

void notes_queue_list_code(const struct notes_queue *queue, const char *identity, uint64_t start,
                           kept_code_list *list)
{
    for (size_t i = queue->entries.count; i-- > 0;) {
        if (strcmp(queue->entries.at[i]->identity, identity) != 0)
            continue;
        array_each (kept, &queue->entries.at[i]->code) {
            struct kept_code copy = {kept->start, kept->size_bytes, kept->sources};

            if (kept->start == start)
                buffer_put(&copy.packed, kept->packed.at, kept->packed.count);
            array_push(list, copy);
        }
    }
}
