#include "unwind/runtime/jit_label.h"

#include <ctype.h>

#include "base/file.h"
#include "base/text.h"

/* "long shop.Orders.price(int)" */
static const char *skip_result_type(const char *label)
{
    const char *space = strchr(label, ' '), *parameters = strchr(label, '(');

    return space && parameters && space < parameters && text_ends_with(label, ")") &&
                   memchr(space, '.', (size_t)(parameters - space))
               ? space + 1
               : label;
}

/* What follows the tag and the mark of the tier, or NULL if it is no JavaScript function's. */
static const char *skip_v8_tag(const char *label)
{
    static const char *const tags[] = {
        "JS:", "LazyCompile:", "Function:", "Script:", "Eval:", "InterpretedFunction:"};

    for (size_t i = 0; i < COUNT_OF(tags); i++) {
        if (!text_starts_with(label, tags[i]))
            continue;

        /* Code that replaces a running loop's has an "o" before its mark. */
        const char *mark = label + strlen(tags[i]);
        mark += text_starts_with(mark, "o+") || text_starts_with(mark, "o*");
        return mark + strspn(mark, "*~^+'");
    }
    return NULL;
}

/* Cuts ":LINE" or ":LINE:COLUMN" off. */
static uint32_t take_line(char *place)
{
    uint64_t line = 0;

    for (int i = 0; i < 2; i++) {
        char *colon = strrchr(place, ':');

        if (colon && isdigit((unsigned char)colon[1]) &&
            text_to_number(colon + 1, UINT32_MAX, &line))
            *colon = '\0';
    }
    return (uint32_t)line;
}

/* "JS:*price /srv/shop.js:3:15". All tiers of a function get one name. */
void jit_label_read(const char *label, bool is_java, struct buffer *room,
                    struct runtime_frame *frame)
{
    const char *script = skip_v8_tag(label);
    const char *space = script ? strstr(script, " /") ?: strrchr(script, ' ') : NULL;

    room->count = 0;
    if (!space) {
        buffer_put_string(room, is_java ? skip_result_type(label) : label);
        frame->function = (char *)room->at;
        return;
    }

    AUTO_FREE char *file = memory_copy_string(space + 1);
    frame->line = take_line(file);
    buffer_put_string(room, file + (text_starts_with(file, "file://") ? strlen("file://") : 0));

    size_t name_at = room->count;
    if (space == script)
        buffer_printf(room, "(anonymous at %s:%u)", file_name_of(file), frame->line);
    else
        buffer_printf(room, "%.*s", (int)(space - script), script);
    frame->function = buffer_string(room) + name_at;
    frame->file = frame->line ? (char *)room->at : NULL;
}
