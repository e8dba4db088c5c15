#include "profile/rows.h"

#include "base/compress.h"

bool rows_open(struct rows *rows, const struct packed_profile *packed,
               const struct dictionary *dictionary, struct buffer *plain)
{
    *rows = (struct rows){0};
    if (!compress_unpack(&packed->rows, plain))
        return false;
    if (plain->count == 0)
        return !packed->total.samples && !packed->total.weight;

    struct cursor in = cursor_over(plain->at, plain->count);
    if (cursor_uleb(&in) != packed->total.samples || cursor_uleb(&in) != packed->total.weight)
        return false;
    rows->last_stack = cursor_index(&in, dictionary->stacks.count);
    rows->last_labels = cursor_index(&in, dictionary->labels.count);
    for (size_t column = 0; column < ROW_COLUMN_COUNT; column++)
        rows->columns[column] = cursor_split(&in, cursor_uleb(&in));
    return !in.failed && !in.left;
}
