#include "config/config_file.h"

#include <strings.h>

#include "base/text.h"
#include "config/settings.h"

#define BYTE_ORDER_MARK "\ufeff"

struct earlier {
    unsigned line;
    char *value;
};

/* Text that was copied from a web page has these, and they look like plain spaces and quotes. */
static struct error *check_characters(const char *text)
{
    static const char *const refused[][2] = {
        {"\u00a0", "a no-break space"},  {"\u200b", "a zero-width space"},
        {"\u201c", "a curly quote"},     {"\u201d", "a curly quote"},
        {"\u2018", "a curly quote"},     {"\u2019", "a curly quote"},
        {"\ufeff", "a byte order mark"},
    };

    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        if (strstr(text, refused[i][0]))
            return error_create(ERROR_INVALID,
                                "this line has %s (type it again, with plain spaces and quotes)",
                                refused[i][1]);
    }
    return NULL;
}

/* Ends the first line in place, and returns the next, or NULL. */
static char *split_line(char *text)
{
    char *end = strpbrk(text, "\r\n");

    if (!end)
        return NULL;

    char *next = end + 1 + text_starts_with(end, "\r\n");
    *end = '\0';
    return next;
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

    TRY(check_characters(key));
    TRY(setting_find(key, &setting));
    if (*value == '=' || *value == ':')
        value++;
    else if (!*value && setting->type == SETTING_SWITCH)
        return setting_apply(setting, config, "yes");
    TRY(clean_value(&value, setting->type == SETTING_TEXT || setting->type == SETTING_PATHS));
    TRY(check_characters(value));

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

    buffer_put(&text, bytes->at, bytes->count);

    char *line = buffer_string(&text);
    if (strlen(line) != text.count)
        return error_create(ERROR_INVALID, "%s is in UTF-16, or is not text (save it as UTF-8)",
                            path);
    line += text_starts_with(line, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    for (char *next; line; line = next, number++) {
        next = split_line(line);
        TRY(error_prefix(parse_line(config, line, number, earlier), "%s:%u", path, number));
    }
    return NULL;
}
