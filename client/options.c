#include "options.h"

#include <ctype.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "protocol/when.h"

enum {
    USAGE_COLUMNS = 22
};

static struct error *unknown_command(const char *word)
{
    const char *meant = NULL;

    for (size_t i = 0; i < METHOD_COUNT; i++)
        meant = text_likelier(word, meant, methods[i].name);
    if (meant)
        return error_create(ERROR_INVALID, "unknown command '%s' (did you mean %s?)", word, meant);
    return error_create(ERROR_INVALID, "unknown command '%s' (profctl --help lists them)", word);
}

static struct error *unknown_option(const struct method *method, const char *option)
{
    static const char *const own[] = {"json", "watch", "socket", "help"};
    const char *typed = option + strspn(option, "-"), *meant = NULL;
    const struct param *param;

    if (!method)
        return error_create(ERROR_INVALID, "the command must come before %s (see profctl --help)",
                            option);
    for (size_t i = 0; (param = method_param_at(method, i)); i++)
        meant = text_likelier(typed, meant, param->name);
    for (size_t i = 0; i < COUNT_OF(own); i++)
        meant = text_likelier(typed, meant, own[i]);
    if (meant)
        return error_create(ERROR_INVALID, "unknown option %s (did you mean --%s?)", option, meant);
    return error_create(ERROR_INVALID, "unknown option %s (see profctl %s --help)", option,
                        method->name);
}

/* People leave the quotes off `--since yesterday 14:00`. */
static char *extend_time(const char *first, char ***argv)
{
    char *time = memory_copy_string(first);

    for (int64_t ignored; **argv && !text_starts_with(**argv, "--"); ++*argv) {
        AUTO_FREE char *longer = memory_format("%s %s", time, **argv);

        if (error_dismiss(when_parse(longer, clock_wall_ms(), &ignored)))
            break;
        free(time);
        time = TAKE(longer);
    }
    return time;
}

/* A later time or number replaces an earlier one, as after an alias. But whoever gives two names or
 * choices means both, and would take an answer about the last for one about both. */
static struct error *set_single(struct options *options, const struct param *param,
                                const char *value, char ***argv)
{
    AUTO_FREE char *time = param->type == PARAM_TIME ? extend_time(value, argv) : NULL;
    const char *earlier = json_string_value(json_object_get(options->params, param->name));

    if ((param->type == PARAM_TEXT || param->type == PARAM_CHOICE) && earlier &&
        strcmp(earlier, value) != 0)
        return error_create(ERROR_INVALID, "--%s takes one value (choose '%.60s' or '%.60s')",
                            param->name, earlier, value);
    json_object_set_new(options->params, param->name, json_text(time ?: value));
    return NULL;
}

static void add_repeated(struct options *options, const struct param *param, const char *value,
                         char ***argv)
{
    if (!json_object_get(options->params, param->name))
        json_object_set_new(options->params, param->name, json_array());
    json_array_append_new(json_object_get(options->params, param->name), json_text(value));

    /* `--pid $(pidof nginx)` */
    while (param->type == PARAM_PID && **argv && ***argv && !(**argv)[strspn(**argv, "0123456789")])
        json_array_append_new(json_object_get(options->params, param->name),
                              json_string(*(*argv)++));
}

static bool *own_switch(struct options *options, const char *name)
{
    if (strcmp(name, "--json") == 0)
        return &options->json;
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0)
        return &options->help;
    if (strcmp(name, "--version") == 0 || strcmp(name, "-V") == 0)
        return &options->version;
    return strcmp(name, "--watch") == 0 ? &options->watch : NULL;
}

/* Reads `--name`, `--name=value` or `--name value`, and moves past it. */
static struct error *take_option(struct options *options, char ***argv)
{
    const char *word = *(*argv)++, *value = strchr(word, '=') ? strchr(word, '=') + 1 : NULL;
    AUTO_FREE char *name = memory_format("%.*s", (int)strcspn(word, "="), word);
    const char *long_name = strcmp(name, "-o") == 0 ? "--output" : name;
    const struct param *param = options->method && text_starts_with(long_name, "--")
                                    ? method_param_named(options->method, long_name + 2)
                                    : NULL;
    bool *flag = own_switch(options, name);

    if (!param && !flag && strcmp(name, "--socket") != 0)
        return unknown_option(options->method, name);
    if (flag || (param && param->type == PARAM_FLAG)) {
        if (flag)
            *flag = true;
        else
            json_object_set_new(options->params, param->name, json_true());
        return value ? error_create(ERROR_INVALID, "%s takes no value", name) : NULL;
    }

    if (!value && (!**argv || text_starts_with(**argv, "--"))) {
        AUTO_FREE char *argument = param ? param_argument(param) : NULL;

        return error_create(ERROR_INVALID, "%s needs a value: %s", name, argument ?: "PATH");
    }
    value = value ?: *(*argv)++;
    if (param && !param->repeatable)
        return set_single(options, param, value, argv);
    if (param)
        add_repeated(options, param, value, argv);
    else
        options->socket = value;
    return NULL;
}

static struct error *take_word(struct options *options, char ***argv)
{
    const char *word = *(*argv)++;

    for (unsigned i = 0; options->method && i < options->method->arguments; i++) {
        const struct param *param = &options->method->params[i];

        if (!json_object_get(options->params, param->name)) {
            /* `pin 10m 5m NAME` has two times, and `pin yesterday 14:00 now NAME` has too. */
            bool goes_on =
                **argv && (strchr(**argv, ':') ? !strchr(word, ':') : strcmp(**argv, "ago") == 0);
            AUTO_FREE char *value =
                param->type == PARAM_TIME && goes_on ? extend_time(word, argv) : NULL;

            json_object_set_new(options->params, param->name, json_text(value ?: word));
            return NULL;
        }
    }
    /* People leave the quotes off `mark deployed 2.4.1` too. */
    if (options->method && options->method->id == METHOD_MARK) {
        AUTO_FREE char *text =
            memory_format("%s %s", json_get_string(options->params, "text"), word);

        json_object_set_new(options->params, "text", json_text(text));
        return NULL;
    }
    if (options->method) {
        return error_create(ERROR_INVALID, "unexpected argument '%s' (see profctl %s --help)", word,
                            options->method->name);
    }
    options->method = method_named(word);
    if (!options->method && strcmp(word, "help") != 0)
        return unknown_command(word);
    options->help |= !options->method;
    return NULL;
}

static bool runs_command(const struct method *method)
{
    return method && method->id == METHOD_RECORD;
}

static bool can_be_watched(const struct method *method)
{
    return method_only_reads(method) && method->id != METHOD_EXPORT;
}

struct error *options_parse(struct options *options, char **argv)
{
    bool past_options = false;

    *options = (struct options){.params = json_object()};
    for (argv += *argv != NULL; *argv && !options->command;) {
        if (!past_options && strcmp(*argv, "--") == 0)
            past_options = *argv++;
        else if (!past_options && **argv == '-' && !isdigit((unsigned char)(*argv)[1]))
            TRY(take_option(options, &argv));
        else if (runs_command(options->method))
            options->command = argv;
        else
            TRY(take_word(options, &argv));
    }
    if (runs_command(options->method) && !options->command && !options->help)
        return error_create(ERROR_INVALID, "record needs a command, as in: %s",
                            options->method->example);
    if (options->watch && options->method && !can_be_watched(options->method))
        return error_create(ERROR_INVALID, "%s cannot be watched", options->method->name);
    if (!options->method && !options->help && !options->version)
        return error_create(ERROR_INVALID,
                            "a command is needed (try profctl top, or profctl --help)");
    return NULL;
}

void options_deinit(struct options *options)
{
    json_decref(options->params);
}

static void print_option(FILE *out, const char *name, const char *argument, const char *help)
{
    AUTO_FREE char *usage = memory_format("--%s %s", name, argument ?: "");

    if (strlen(usage) > USAGE_COLUMNS)
        fprintf(out, "  %s\n  %*s %s\n", usage, USAGE_COLUMNS, "", help);
    else
        fprintf(out, "  %-*s %s\n", USAGE_COLUMNS, usage, help);
}

static char *describe(const struct method *method, const struct param *param)
{
    if (method->rows && strcmp(param->name, "limit") == 0)
        return memory_format("at most N %s", method->rows);
    return memory_format("%s%s", param->help, param->repeatable ? "; repeatable" : "");
}

static bool takes_times(const struct method *method)
{
    const struct param *param;

    for (size_t i = 0; (param = method_param_at(method, i)) && param->type != PARAM_TIME; i++)
        continue;
    return param;
}

static void print_commands(FILE *out)
{
    fprintf(out, "Usage: profctl COMMAND [ARGUMENT] [options]\n\nAsks profd about any time window "
                 "and any process.\n\n");
    for (size_t i = 0; i < METHOD_COUNT; i++)
        fprintf(out, "  %-9s %s\n", methods[i].name, methods[i].summary);
    fprintf(out, "\n`profctl COMMAND --help` lists a command's options.\n"
                 "Exit status: 0 answered, 1 failed, 2 usage, 3 no daemon.\n\n"
                 "Example:\n  profctl top --since 5m\n");
}

void options_print_help(const struct method *method, FILE *out)
{
    const struct param *param;

    if (!method) {
        print_commands(out);
        return;
    }
    fprintf(out, "Usage: profctl %s", method->name);
    for (unsigned i = 0; i < method->arguments; i++)
        fprintf(out, " %s", method->params[i].argument);
    fprintf(out, " [options]%s\n\n%s\n\n", runs_command(method) ? " -- COMMAND..." : "",
            method->summary);
    for (size_t i = 0; (param = method_param_at(method, i)); i++) {
        AUTO_FREE char *help = describe(method, param);
        AUTO_FREE char *argument = param_argument(param);

        if (i < method->arguments)
            fprintf(out, "  %-*s %s\n", USAGE_COLUMNS, argument, help);
        else if (!method_refuses(method, param))
            print_option(out, param->name, argument, help);
    }
    print_option(out, "json", NULL, "print the whole answer as JSON");
    if (can_be_watched(method))
        print_option(out, "watch", NULL, "ask again every two seconds");
    print_option(out, "socket", "PATH", "where profd listens (default: $PROFD_SOCKET)");
    if (takes_times(method)) {
        fprintf(out, "\nA TIME is like 5m, '90 min ago', now, today, 'yesterday 14:00', 14:00:05,\n"
                     "'2026-12-24 14:00', 2026-12-24T14:00:00Z or @1798171200.\n");
    }
    fprintf(out, "\nExample:\n  %s\n", method->example);
}
