#include "symbol/line_sources.h"

#include "profile/notes.h"

struct dwarf_findings line_sources_look_up(const struct line_sources *sources,
                                           const uint64_t *addresses, size_t count,
                                           struct dwarf_visitor visitor)
{
    AUTO_ARRAY address_list others = {0};

    for (size_t i = 0; i < count; i++) {
        if (sources->go && go_table_covers(sources->go, addresses[i]))
            go_table_look_up(sources->go, sources->binary, addresses[i], visitor);
        else
            array_push(&others, addresses[i]);
    }
    return sources->dwarf && others.count
               ? dwarf_look_up(sources->dwarf, others.at, others.count, visitor)
               : (struct dwarf_findings){0};
}
