#include "export.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ask.h"
#include "base/base64.h"
#include "base/clock.h"
#include "base/file.h"
#include "format.h"
#include "protocol/formats.h"
#include "protocol/params.h"
#include "protocol/shell_words.h"
#include "protocol/units.h"
#include "view.h"

/* A database is private, as the daemon's is. A picture is made to be opened, often without sudo. */
static mode_t mode_for(const struct format *format)
{
    mode_t mask = umask(0);

    umask(mask);
    return (format->id == FORMAT_DB ? 0600 : 0666) & ~mask;
}

/* A file is written whole or not at all. Anything else, such as a pipe, is written to. */
static struct error *write_file(const char *path, mode_t mode, const struct buffer *bytes)
{
    AUTO_FREE char *draft = memory_format("%s.XXXXXX", path);
    struct stat status;
    bool is_special = lstat(path, &status) == 0 && !S_ISREG(status.st_mode);
    AUTO_CLOSE int fd =
        is_special ? open(path, O_WRONLY | O_TRUNC | O_CLOEXEC) : mkostemp(draft, O_CLOEXEC);

    if (fd >= 0 && file_write_all(fd, bytes->at, bytes->count) &&
        (is_special || (fchmod(fd, mode) == 0 && fsync(fd) == 0 && rename(draft, path) == 0)))
        return NULL;

    struct error *error = error_from_errno("cannot write %s", path);
    if (fd >= 0 && !is_special)
        unlink(draft);
    return error;
}

static bool is_database(const char *path)
{
    static const char magic[] = "SQLite format 3";
    AUTO_CLOSE int fd = file_open_regular(-1, path);
    char start[sizeof magic];

    return read(fd, start, sizeof start) == sizeof start && memcmp(start, magic, sizeof magic) == 0;
}

/* A special file may be a terminal too, as /dev/stdout is. */
static bool is_terminal(const char *path)
{
    struct stat status;
    AUTO_CLOSE int fd = path && stat(path, &status) == 0 && S_ISCHR(status.st_mode)
                            ? open(path, O_WRONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC)
                            : -1;

    return isatty(path ? fd : STDOUT_FILENO);
}

/* A database that is there already may be the only copy of some history, even the one that is being
 * served. Other files are replaced, except by a database. */
static struct error *check_output(const struct options *options, const struct format *format,
                                  const char *path)
{
    AUTO_FREE char *wal = memory_format("%s-wal", path ?: "");
    struct stat status;

    if (format->is_binary && (path || !options->json) && is_terminal(path))
        return error_create(ERROR_INVALID,
                            "the format %s is not for a terminal (give --output FILE)",
                            format->name);
    if (path && access(wal, F_OK) == 0)
        return error_create(ERROR_FAILED,
                            "%s is a database that is in use, or was not closed (choose another "
                            "--output)",
                            path);
    if (path && stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0 &&
        (format->id == FORMAT_DB || is_database(path)))
        return error_create(ERROR_FAILED, "%s exists (choose another --output, or remove it)",
                            path);
    return NULL;
}

struct error *export_run(const struct options *options)
{
    AUTO_JSON json_t *params = NULL;
    AUTO_JSON json_t *reply = NULL;
    AUTO_BUFFER struct buffer bytes = {0};
    const struct format *format;

    TRY(params_normalize(options->method, options->params, clock_wall_ms(), "--", &params));

    const char *path = json_string_value(json_object_get(params, "output"));
    if (path && strcmp(path, "-") == 0)
        path = NULL;
    TRY(formats_choose(params, &format));
    TRY(check_output(options, format, path));
    if (!path && options->json)
        return ask_and_show(options, METHOD_EXPORT, params, NULL);
    TRY(ask(options, METHOD_EXPORT, params, &reply));
    if (!base64_decode(json_get_string(reply, "base64"), &bytes))
        return error_create(ERROR_FAILED, "the reply is damaged (is that profd's socket?)");
    json_object_del(reply, "base64");

    if (!path) {
        if (!file_write_all(STDOUT_FILENO, bytes.at, bytes.count))
            return error_from_errno("cannot write the export");
        view_print_notes(&view_export, reply);
        return NULL;
    }
    TRY(write_file(path, mode_for(format), &bytes));
    return ask_show(options, options->method, reply, params);
}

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

const struct view view_export = {.print = print_export};
