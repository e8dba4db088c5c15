#include "export.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ask.h"
#include "base/base64.h"
#include "base/clock.h"
#include "base/file.h"
#include "protocol/params.h"
#include "view.h"

/* A file is written whole or not at all. Anything else, such as a pipe, is written to. */
static struct error *write_file(const char *path, const struct buffer *bytes)
{
    AUTO_FREE char *draft = memory_format("%s.XXXXXX", path);
    struct stat status;
    bool is_special = lstat(path, &status) == 0 && !S_ISREG(status.st_mode);
    AUTO_CLOSE int fd =
        is_special ? open(path, O_WRONLY | O_TRUNC | O_CLOEXEC) : mkostemp(draft, O_CLOEXEC);

    if (fd >= 0 && file_write_all(fd, bytes->at, bytes->count) &&
        (is_special || (fsync(fd) == 0 && rename(draft, path) == 0)))
        return NULL;

    struct error *error = error_from_errno("cannot write %s", path);
    if (fd >= 0 && !is_special)
        unlink(draft);
    return error;
}

/* What is there already may be the only copy of some history, even the one that is being served. */
static struct error *check_output(const struct options *options, const char *path)
{
    AUTO_FREE char *wal = memory_format("%s-wal", path ?: "");
    struct stat status;

    if (!path && !options->json && isatty(STDOUT_FILENO))
        return error_create(ERROR_INVALID, "a database is not for a terminal (give --output FILE)");
    if (path && access(wal, F_OK) == 0)
        return error_create(ERROR_FAILED,
                            "%s is a database that is in use, or was not closed (choose another "
                            "--output)",
                            path);
    if (path && stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0)
        return error_create(ERROR_FAILED, "%s exists (choose another --output, or remove it)",
                            path);
    return NULL;
}

struct error *export_run(const struct options *options)
{
    AUTO_JSON json_t *params = NULL;
    AUTO_JSON json_t *reply = NULL;
    AUTO_BUFFER struct buffer bytes = {0};

    TRY(params_normalize(options->method, options->params, clock_wall_ms(), "--", &params));

    const char *path = json_string_value(json_object_get(params, "output"));
    if (path && strcmp(path, "-") == 0)
        path = NULL;
    TRY(check_output(options, path));
    if (!path && options->json)
        return ask_and_show(options, METHOD_EXPORT, params, NULL);
    TRY(ask(options, METHOD_EXPORT, params, &reply));
    if (!base64_decode(json_get_string(reply, "base64"), &bytes))
        return error_create(ERROR_FAILED, "the reply is damaged (is that profd's socket?)");
    json_object_del(reply, "base64");

    if (!path)
        return file_write_all(STDOUT_FILENO, bytes.at, bytes.count)
                   ? NULL
                   : error_from_errno("cannot write the database");
    TRY(write_file(path, &bytes));
    return ask_show(options, options->method, reply, params);
}
