/* A link to the web page, with a token that carries the caller's own rights. */
#include <math.h>

#include "base/text.h"
#include "config/config.h"
#include "control/control.h"

#define USUAL_LIFETIME_MS MS_PER_HOUR
#define MAX_LIFETIME_MS (12 * MS_PER_HOUR)

/* One that stands for every address is no place to go to. */
static char *reachable_address(const char *listening)
{
    const char *port = strrchr(listening, ':');

    if (text_starts_with(listening, "0.0.0.0:"))
        return memory_format("127.0.0.1%s", port);
    return text_starts_with(listening, "[::]:") ? memory_format("[::1]%s", port)
                                                : memory_copy_string(listening);
}

struct error *control_ui(const struct control *control, const json_t *params, struct rights rights,
                         json_t **reply)
{
    int64_t lifetime_ms = llround(json_get_number(params, "for") * MS_PER_S) ?: USUAL_LIFETIME_MS;

    if (strcmp(control->listening, "off") == 0)
        return error_create(ERROR_UNAVAILABLE,
                            "this profd serves no HTTP (set listen, or use profctl export --output "
                            "flame.html)");
    if (lifetime_ms > MAX_LIFETIME_MS)
        return error_create(ERROR_LIMIT, "a link may last 12h at most (lower --for)");

    struct token_text token = tokens_issue(control->tokens, rights, lifetime_ms * NS_PER_MS);
    AUTO_FREE char *address = reachable_address(control->listening);
    bool is_loopback =
        text_starts_with(address, "127.0.0.1:") || text_starts_with(address, "[::1]:");

    /* That name is right at both ends of a tunnel. A fragment is never sent, so no log has it. */
    *reply =
        json_pack("{s:o, s:s, s:s, s:o, s:s, s:I}", "url",
                  json_sprintf("http://%s%s/#token=%s", is_loopback ? "localhost" : "",
                               is_loopback ? strrchr(address, ':') : address, token.text),
                  "token", token.text, "address", address, "host",
                  json_text(control->config->host_name), "rights", rights.full ? "full" : "own",
                  "expires", (json_int_t)((clock_wall_ms() + lifetime_ms) / MS_PER_S));
    return NULL;
}

struct web_settings control_web_settings(const struct control *control)
{
    const struct config *config = control->config;
    struct web_settings settings = {(size_t)config->metrics_functions, config->metrics_token};
    AUTO_BUFFER struct buffer names = {0};

    buffer_printf(&names, "%s %.*s", config->host_name, (int)strcspn(config->listen, ":"),
                  config->listen);
    array_each (name, &config->http_names)
        buffer_printf(&names, " %s", *name);
    snprintf(settings.names, sizeof settings.names, "%s", buffer_string(&names));
    return settings;
}
