#include "store/kept_code.h"

void kept_code_list_deinit(kept_code_list *list)
{
    array_each (code, list)
        buffer_deinit(&code->packed);
    array_deinit(list);
}

struct kept_code *kept_code_find(const kept_code_list *list, uint64_t address)
{
    enum {
        MAX_NESTED = 8
    };
    size_t rank = array_rank(list, start, address);

    for (size_t back = 1; back <= rank && back <= MAX_NESTED; back++) {
        struct kept_code *code = &list->at[rank - back];

        if (address - code->start < code->size_bytes)
            return code;
    }
    return NULL;
}
