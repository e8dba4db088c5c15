/* The input is a config file. One that is accepted must print as one that means the same. */
#include "config/config.h"
#include "config/settings.h"
#include "fuzz.h"

/* Returns the settings in force, or NULL. */
static char *load_and_print(struct cursor input)
{
    static int fd = -1;
    CLEANUP(config_deinit) struct config config;
    enum config_action action;
    char *printed;
    size_t size_bytes;

    fuzz_fill_file(&fd, input);

    AUTO_FREE char *flag = memory_format("--config=/proc/self/fd/%d", fd);
    if (error_dismiss(config_load(&config, 2, (char *[]){"profd", flag, NULL}, &action)))
        return NULL;

    FILE *out = open_memstream(&printed, &size_bytes);
    config_print(&config, out);
    fclose(out);
    return printed;
}

static bool run(struct cursor input)
{
    AUTO_FREE char *first = load_and_print(input);
    AUTO_FREE char *second = first ? load_and_print(cursor_over(first, strlen(first))) : NULL;

    assert(!first || (second && strcmp(first, second) == 0));
    return first;
}

static void sow(void)
{
    for (size_t i = 0; i < setting_count; i++) {
        if (settings[i].fallback)
            fuzz_sow_text("%s = %s\n", settings[i].name, settings[i].fallback);
    }
    fuzz_sow_text("\ufeff[profd]\r\nState_Dir: \"/a #b\" ; c\r\nonly-pid 1, 2\nserve-only\n"
                  "database='/x'\ndebug-dir = /a#b # c\nlisten = [::1]:9\nfrequency = 49 Hz\n"
                  "debuginfod-urls = file:///a file:///b\nlabel = a=b\n"
                  "fleet-url = http://127.0.0.1:8123\n");
}

FUZZ_TARGET(config, run, sow)
