#include "base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

/* Allocates nothing, because it also reports that memory has run out. */
void log_line(const char *level, const char *format, ...)
{
    char raw[1024];
    char safe[TEXT_ESCAPED_SIZE(sizeof raw)];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    text_escape_into(safe, raw, TEXT_TERMINAL);
    fprintf(stderr, "%s: %s%s\n", program_invocation_short_name, level, safe);
}
