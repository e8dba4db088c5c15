#include <stdio.h>

#include "format.h"
#include "protocol/shell_words.h"
#include "protocol/units.h"
#include "view.h"

static void print_export(const json_t *reply, const json_t *params)
{
    const char *format = json_get_string(reply, "format");
    AUTO_BUFFER struct buffer path = {0};

    shell_words_put(&path, json_get_string(params, "output"));
    printf("\nwrote %s", units_format_size((int64_t)json_get_number(reply, "size_bytes")).text);
    if (strcmp(format, "db") == 0)
        printf("; to ask it: profd --serve-only --database%s --socket ./profd.sock --listen off\n",
               buffer_string(&path));
    else if (strcmp(format, "pprof") == 0)
        printf("; to read it: go tool pprof%s\n", buffer_string(&path));
    else
        printf(" to%s\n", buffer_string(&path));
}

const struct view view_export = {print_export};
