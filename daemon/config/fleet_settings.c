#include "config/fleet_settings.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

/* It may have a password in it, so it is never repeated. */
struct error *fleet_settings_check_url(const char *text)
{
    const char *host = strncasecmp(text, "http://", 7) == 0    ? text + 7
                       : strncasecmp(text, "https://", 8) == 0 ? text + 8
                                                               : "";

    if (strpbrk(text, "@?"))
        return error_create(ERROR_INVALID, "it may have no user, password or parameters (use "
                                           "fleet-credentials and fleet-database)");
    if (!*host || *host == '/' || strpbrk(host, " \t#"))
        return error_create(ERROR_INVALID, "that is not a URL (write it like http://HOST:8123)");
    return NULL;
}

/* It is the one setting that goes into SQL as it is. */
struct error *fleet_settings_check_database(const char *text)
{
    for (const char *at = text; *at; at++) {
        if (!isalpha((unsigned char)*at) && *at != '_' &&
            (at == text || !isdigit((unsigned char)*at)))
            return error_create(
                ERROR_INVALID,
                "'%s' is not a plain name (use letters, digits and _, and start with a letter)",
                text);
    }
    return NULL;
}

struct error *fleet_settings_check_label(const char *text)
{
    size_t key_bytes = strcspn(text, "= \t");

    if (!key_bytes || text[key_bytes] != '=' || !text[key_bytes + 1] ||
        isspace((unsigned char)text[key_bytes + 1]) || !text_is_utf8(text))
        return error_create(ERROR_INVALID,
                            "'%s' is not a key and a value (write it like region=west, with no "
                            "spaces around the =)",
                            text);
    return NULL;
}
