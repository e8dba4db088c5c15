/* Files' debug info and code that wait to be written, oldest first. The store holds the lock. */
#pragma once

#include <stdbool.h>

#include "store/kept_code.h"

struct queued_debug_info {
    char *identity;
    char *path;
    struct buffer packed;
    kept_code_list code;
    size_t size_bytes;
};

struct debug_info_queue {
    ARRAY(struct queued_debug_info *) entries;
    size_t size_bytes;
};

void debug_info_queue_deinit(struct debug_info_queue *queue);
void debug_info_queue_drop_first(struct debug_info_queue *queue);

/* These are as in store.h. */
void debug_info_queue_add(struct debug_info_queue *queue, const char *identity, const char *path,
                          const struct buffer *debug_info, kept_code_list *code);
bool debug_info_queue_find(const struct debug_info_queue *queue, const char *identity,
                           struct buffer *debug_info);
void debug_info_queue_list_code(const struct debug_info_queue *queue, const char *identity,
                                uint64_t start, kept_code_list *list);
