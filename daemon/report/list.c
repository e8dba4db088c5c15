#include "report/list.h"

#include "report/report.h"
#include "report/warnings.h"

enum {
    MAX_LIST_MIB = 256,

    /* About what one value takes, without its key and its string. */
    JANSSON_BYTES = 128,
    TEXT_BYTES = 8,
};

/* In jansson and then as text. What rows share, as they do frames, is repeated only in the text. */
static size_t size_bytes_of(json_t *value, bool is_shared)
{
    size_t size_bytes = TEXT_BYTES + json_string_length(value), index;
    const char *key;
    json_t *member;

    is_shared |= value->refcount > 1;
    json_array_foreach (value, index, member)
        size_bytes += size_bytes_of(member, is_shared);
    json_object_foreach (value, key, member)
        size_bytes += strlen(key) + size_bytes_of(member, is_shared);
    return size_bytes + (is_shared ? 0 : JANSSON_BYTES);
}

struct report_list report_list_begin(json_t *reply, const char *key, const json_t *params,
                                     uint32_t total_rows)
{
    struct report_list list = {reply, json_array(), report_limit(params, total_rows)};

    json_set_count(reply, "total_rows", total_rows);
    json_object_set_new(reply, key, list.rows);
    return list;
}

void report_list_charge(struct report_list *list, json_t *row, uint32_t index)
{
    list->size_bytes += size_bytes_of(row, false);
    if (list->size_bytes <= MAX_LIST_MIB * MIB || index + 1 == list->count)
        return;
    warnings_add(list->reply, "cut_reply",
                 "only the first %u of %u rows fit in a reply's %d MiB: ask about a shorter window "
                 "or fewer processes, or use profctl export",
                 index + 1, list->count, MAX_LIST_MIB);
    list->count = index + 1;
}

void report_list_add(struct report_list *list, json_t *row)
{
    report_list_charge(list, row, (uint32_t)json_array_size(list->rows));
    json_array_append_new(list->rows, row);
}
