#include "config/config_file.h"

#include <iconv.h>
#include <strings.h>

#include "base/text.h"
#include "config/settings.h"

struct earlier {
    unsigned line;
    char *value;
};

static bool starts_with_bytes(const struct buffer *bytes, const char *mark)
{
    return bytes->count >= strlen(mark) && memcmp(bytes->at, mark, strlen(mark)) == 0;
}

static bool from_utf16(const struct buffer *bytes, struct buffer *text)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    size_t in_left = bytes->count, room = 2 * bytes->count, out_left = room;
    char *in = (char *)bytes->at, *out = (char *)buffer_room(text, room);

    if ((intptr_t)converter == -1)
        return false;

    bool whole = iconv(converter, &in, &in_left, &out, &out_left) == 0;
    text->count = room - out_left;
    iconv_close(converter);
    return whole;
}

/* Gives UTF-8 with plain line ends. Text pasted from a page also gets plain spaces and quotes. */
static bool decode(const struct buffer *bytes, struct buffer *text)
{
    static const char *const lookalikes[][2] = {
        {"\r\n", "\n"},   {"\r", "\n"},     {"\ufeff", ""},  {"\u200b", ""},  {"\u00a0", " "},
        {"\u201c", "\""}, {"\u201d", "\""}, {"\u2018", "'"}, {"\u2019", "'"},
    };
    AUTO_BUFFER struct buffer raw = {0};

    if (!starts_with_bytes(bytes, "\xff\xfe") && !starts_with_bytes(bytes, "\xfe\xff"))
        buffer_put(&raw, bytes->at, bytes->count);
    else if (!from_utf16(bytes, &raw))
        return false;
    if (strlen(buffer_string(&raw)) != raw.count)
        return false;

    for (const char *at = buffer_string(&raw); *at;) {
        size_t i = 0;

        while (i < COUNT_OF(lookalikes) && !text_starts_with(at, lookalikes[i][0]))
            i++;
        if (i < COUNT_OF(lookalikes)) {
            buffer_printf(text, "%s", lookalikes[i][1]);
            at += strlen(lookalikes[i][0]);
        } else {
            buffer_put(text, at++, 1);
        }
    }
    return true;
}

/* Takes off quotes and a trailing comment. In a path, a comment needs a space before it. */
static struct error *clean_value(char **value, bool may_hold_marks)
{
    char *text = text_trim(*value);

    if (*text == '"' || *text == '\'') {
        char *closing = strchr(text + 1, *text);

        if (!closing)
            return error_create(ERROR_INVALID, "the closing %c is missing", *text);
        *closing = '\0';
        if (!strchr("#;", *text_trim(closing + 1)))
            return error_create(ERROR_INVALID,
                                "there is more after the closing quote (quote the whole value)");
        *value = text + 1;
        return NULL;
    }
    for (char *at = text; (at = strpbrk(at, "#;")); at++) {
        if (!may_hold_marks || at == text || at[-1] == ' ' || at[-1] == '\t') {
            *at = '\0';
            break;
        }
    }
    *value = text_trim(text);
    return NULL;
}

static struct error *parse_line(struct config *config, char *line, unsigned number,
                                struct earlier *earlier)
{
    const struct setting *setting;

    line = text_trim(line);
    if (!*line || *line == '#' || *line == ';' || strcasecmp(line, "[profd]") == 0)
        return NULL;
    if (*line == '[')
        return error_create(ERROR_INVALID, "there are no sections (remove %.60s)", line);

    size_t key_length = strcspn(line, "=: \t");
    AUTO_FREE char *key = memory_format("%.*s", (int)key_length, line);
    char *value = text_trim(line + key_length);

    TRY(setting_find(key, &setting));
    if (*value == '=' || *value == ':')
        value++;
    else if (!*value && setting->type == SETTING_SWITCH)
        return setting_apply(setting, config, "yes");
    TRY(clean_value(&value, setting->type == SETTING_TEXT || setting->type == SETTING_PATHS));

    struct earlier *first = &earlier[setting - settings];
    if (first->line && !setting_is_list(setting) && strcmp(first->value, value) != 0) {
        return error_create(ERROR_INVALID, "%s is set on line %u already (remove one of the two)",
                            setting->name, first->line);
    }
    *first = (struct earlier){number, value};
    return setting_apply(setting, config, value);
}

struct error *config_file_parse(struct config *config, const char *path, const struct buffer *bytes)
{
    AUTO_FREE struct earlier *earlier = memory_alloc(setting_count, sizeof *earlier);
    AUTO_BUFFER struct buffer text = {0};
    unsigned number = 1;

    if (!decode(bytes, &text))
        return error_create(ERROR_INVALID, "%s is not a text file (save it as UTF-8)", path);
    for (char *rest = buffer_string(&text), *line; (line = strsep(&rest, "\n")); number++)
        TRY(error_prefix(parse_line(config, line, number, earlier), "%s:%u", path, number));
    return NULL;
}
