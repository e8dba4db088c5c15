#include "serve/guard.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <strings.h>

#include "base/base64.h"
#include "base/text.h"

static char *lower_case(const char *text, size_t length)
{
    char *copy = memory_format("%.*s", (int)length, text);

    for (char *at = copy; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return copy;
}

bool guard_knows_host(const char *header, const char *names)
{
    struct in6_addr address;

    if (!header)
        return true; /* no browser leaves it out */

    bool is_bracketed = *header == '[';
    AUTO_FREE char *host =
        lower_case(header + is_bracketed, strcspn(header + is_bracketed, is_bracketed ? "]" : ":"));
    AUTO_FREE char *known = lower_case(names, strlen(names));

    if (text_ends_with(host, "."))
        host[strlen(host) - 1] = '\0';
    return inet_pton(is_bracketed ? AF_INET6 : AF_INET, host, &address) == 1 ||
           strcmp(host, "localhost") == 0 ||
           (*host && !strchr(host, ' ') && text_has_word(known, host));
}

/* `go tool pprof` can set no header, so a URL may have it, as a password or a parameter. */
static char *find_token(const struct exchange *exchange)
{
    const char *header =
        evhttp_find_header(evhttp_request_get_input_headers(exchange->request), "Authorization")
            ?: "";
    const char *credentials = strchrnul(header, ' ');
    AUTO_BUFFER struct buffer pair = {0};

    credentials += strspn(credentials, " ");
    if (strncasecmp(header, "Bearer ", strlen("Bearer ")) == 0)
        return memory_copy_string(credentials);
    if (strncasecmp(header, "Basic ", strlen("Basic ")) == 0 && base64_decode(credentials, &pair))
        return memory_copy_string((strchr(buffer_string(&pair), ':') ?: ":") + 1);
    return memory_copy_string(
        json_string_value(json_array_get(json_object_get(exchange->query, "token"), 0)) ?: "");
}

bool guard_has_token(const struct exchange *exchange)
{
    AUTO_FREE char *token = find_token(exchange);

    return *token;
}

struct error *guard_identify(struct exchange *exchange)
{
    AUTO_FREE char *token = find_token(exchange);

    json_object_del(exchange->query, "token");
    if (tokens_check(exchange->control->tokens, token, &exchange->rights))
        return NULL;
    return error_create(
        ERROR_PERMISSION,
        "%s (profctl ui gives one for an hour, and token-file sets one for scrapers)",
        *token ? "that token is wrong, or has expired" : "this needs a token");
}
