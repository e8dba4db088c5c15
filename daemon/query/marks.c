#include "query/marks.h"

struct error *marks_write(struct store *store, struct rights rights, struct span window,
                          json_t *reply)
{
    CLEANUP(mark_list_deinit) mark_list marks = {0};

    if (rights.full)
        TRY(marks_list(store, window, &marks));

    json_t *list = json_array();
    array_each (mark, &marks)
        json_array_append_new(list, json_pack("{s:I, s:f, s:o}", "id", (json_int_t)mark->id, "at",
                                              (double)mark->at_ms / MS_PER_S, "text",
                                              json_text(mark->text)));
    json_object_set_new(reply, "marks", list);
    return NULL;
}
