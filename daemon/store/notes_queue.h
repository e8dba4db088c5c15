/* Files' notes and code that wait to be written, oldest first. The store holds the lock. */
#pragma once

#include <stdbool.h>

#include "store/kept_code.h"

struct queued_notes {
    char *identity;
    char *path;
    struct buffer packed;
    kept_code_list code;
    size_t size_bytes;
};

struct notes_queue {
    ARRAY(struct queued_notes *) entries;
    size_t size_bytes;
};

void notes_queue_deinit(struct notes_queue *queue);
void notes_queue_drop_first(struct notes_queue *queue);

/* These are as in store.h. */
void notes_queue_add(struct notes_queue *queue, const char *identity, const char *path,
                     const struct buffer *notes, kept_code_list *code);
bool notes_queue_find(const struct notes_queue *queue, const char *identity, struct buffer *notes);
void notes_queue_list_code(const struct notes_queue *queue, const char *identity, uint64_t start,
                           kept_code_list *list);
