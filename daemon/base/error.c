#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

#include "base/buffer.h"
#include "base/memory.h"

static char *compose(const char *format, va_list arguments, const char *cause)
{
    struct buffer text = {0};

    buffer_vprintf(&text, format, arguments);
    if (cause)
        buffer_printf(&text, ": %s", cause);
    return buffer_take_string(&text);
}

struct error *error_create(enum error_code code, const char *format, ...)
{
    struct error *error = memory_new(struct error);
    va_list arguments;

    va_start(arguments, format);
    *error = (struct error){code, compose(format, arguments, NULL)};
    va_end(arguments);
    return error;
}

static enum error_code code_for(int number)
{
    if (number == EACCES || number == EPERM)
        return ERROR_PERMISSION;
    /* Trouble with a disk may pass. */
    if (number == EROFS || number == ENOSPC || number == EDQUOT || number == EIO)
        return ERROR_UNAVAILABLE;
    return ERROR_FAILED;
}

struct error *error_from_errno(const char *format, ...)
{
    int number = errno;
    struct error *error = memory_new(struct error);
    char scratch[128];
    va_list arguments;

    va_start(arguments, format);
    error->code = code_for(number);
    error->message = compose(format, arguments, strerror_r(number, scratch, sizeof scratch));
    va_end(arguments);
    return error;
}

struct error *error_prefix(struct error *error, const char *format, ...)
{
    if (!error)
        return NULL;

    AUTO_FREE char *cause = error->message;
    va_list arguments;

    va_start(arguments, format);
    error->message = compose(format, arguments, cause);
    va_end(arguments);
    return error;
}

void error_destroy(struct error *error)
{
    if (error)
        memory_free(error->message);
    memory_free(error);
}

bool error_dismiss(struct error *error)
{
    bool failed = error != NULL;

    error_destroy(error);
    return failed;
}

static const char *const code_names[] = {
    [ERROR_FAILED] = "failed",
    [ERROR_INVALID] = "invalid",
    [ERROR_UNKNOWN_METHOD] = "unknown_method",
    [ERROR_PERMISSION] = "permission",
    [ERROR_UNAVAILABLE] = "unavailable",
    [ERROR_LIMIT] = "limit",
    [ERROR_CORRUPT] = "corrupt",
    [ERROR_AMBIGUOUS] = "ambiguous",
    [ERROR_NO_DAEMON] = "no_daemon",
};

const char *error_code_name(enum error_code code)
{
    return code_names[code];
}

enum error_code error_code_named(const char *name)
{
    for (enum error_code code = 0; code < COUNT_OF(code_names); code++) {
        if (strcmp(code_names[code], name) == 0)
            return code;
    }
    return ERROR_FAILED;
}
