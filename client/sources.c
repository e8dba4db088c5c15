#include "sources.h"

#include <md5.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"

#define MAX_SOURCE_BYTES (64 * MIB)

enum {
    NEIGHBOURS = 2,
    MAX_LINE_BYTES = 400,
    TAB_COLUMNS = 8
};

/* OLD is whole folders. If it is "" or ".", it stands for the start of any relative path. */
static char *map_path(const char *file, const char *map)
{
    const char *folder = strchr(map, '=') + 1;
    size_t length = (size_t)(folder - 1 - map);

    if (length == 0 || text_starts_with(map, ".="))
        return file[0] == '/' && length ? NULL
                                        : memory_format("%s/%s", *folder ? folder : ".", file);
    while (length && map[length - 1] == '/')
        length--;
    if (strncmp(file, map, length) != 0 || (file[length] && file[length] != '/'))
        return NULL;
    return memory_format("%s%s", *folder ? folder : ".", file + length);
}

static int open_source(const char *file, const json_t *maps, char **path)
{
    for (size_t i = 0; i <= json_array_size(maps); i++) {
        const char *map = json_string_value(json_array_get(maps, i));
        AUTO_FREE char *mapped = map ? map_path(file, map) : memory_copy_string(file);
        int fd = mapped ? file_open_regular(-1, mapped) : -1;

        if (fd >= 0) {
            *path = TAKE(mapped);
            return fd;
        }
    }
    return -1;
}

static void mark_wanted(const json_t *lines, json_t *sources)
{
    size_t index;
    json_t *row;

    json_array_foreach (lines, index, row) {
        json_t *text =
            json_object_get(json_object_get(sources, json_get_string(row, "file")), "text");
        json_int_t line = json_integer_value(json_object_get(row, "line"));

        for (json_int_t near = line - NEIGHBOURS; text && near <= line + NEIGHBOURS; near++) {
            AUTO_FREE char *key = memory_format("%" JSON_INTEGER_FORMAT, near);

            json_object_set_new(text, key, json_null());
        }
        mark_wanted(json_object_get(row, "inlined"), sources);
    }
}

static json_t *tidy_line(const char *start, size_t size_bytes)
{
    AUTO_BUFFER struct buffer line = {0};

    size_bytes -= size_bytes && start[size_bytes - 1] == '\r';
    for (size_t i = 0; i < size_bytes && line.count < MAX_LINE_BYTES; i++) {
        if (start[i] == '\t')
            buffer_printf(&line, "%*s", (int)(TAB_COLUMNS - line.count % TAB_COLUMNS), "");
        else if (start[i] == '\0')
            buffer_printf(&line, "\\x00");
        else
            buffer_put(&line, start + i, 1);
    }
    return json_text(buffer_string(&line));
}

static json_t *pick_lines(struct buffer *contents, const json_t *wanted)
{
    const char *at = buffer_string(contents), *end = at + contents->count;
    json_t *text = json_object();
    char key[24];

    at += text_starts_with(at, "\xef\xbb\xbf") ? 3 : 0;
    for (size_t number = 1; at < end; number++) {
        const char *line_end = memchr(at, '\n', (size_t)(end - at)) ?: end;

        snprintf(key, sizeof key, "%zu", number);
        if (json_object_get(wanted, key))
            json_object_set_new(text, key, tidy_line(at, (size_t)(line_end - at)));
        at = line_end + 1;
    }
    return text;
}

/* A checksum settles it. Without one, only the times can hint at an edit. */
static const char *read_source(const char *file, json_t *source, const json_t *maps,
                               const json_t *built)
{
    AUTO_JSON json_t *wanted = json_incref(json_object_get(source, "text"));
    AUTO_BUFFER struct buffer contents = {0};
    AUTO_FREE char *path = NULL;
    AUTO_CLOSE int fd = open_source(file, maps, &path);
    char md5[MD5_DIGEST_STRING_LENGTH];
    struct stat status;

    json_object_del(source, "text");
    if (fd < 0 || fstat(fd, &status) < 0 || (uint64_t)status.st_size > MAX_SOURCE_BYTES ||
        !file_read_fd(fd, MAX_SOURCE_BYTES, &contents))
        return "missing";
    json_object_set_new(source, "path", json_text(path));
    json_object_set_new(source, "text", pick_lines(&contents, wanted));
    if (json_object_get(source, "md5"))
        return strcmp(MD5Data(contents.at, contents.count, md5), json_get_string(source, "md5")) ==
                       0
                   ? "ok"
                   : "changed";
    return built && status.st_mtime > json_integer_value(built) ? "newer" : "ok";
}

static void warn(json_t *reply, const char *code, json_t *message)
{
    json_array_append_new(json_object_get(reply, "warnings"),
                          json_pack("{s:s, s:o}", "code", code, "message", message));
}

bool sources_are_wanted(const json_t *params)
{
    return !json_get_bool(params, "asm") && !json_object_get(params, "limit");
}

void sources_add_to(json_t *reply, const json_t *params)
{
    const json_t *built = json_object_get(json_object_get(reply, "function"), "built");
    const char *main_file =
        json_get_string(json_array_get(json_object_get(reply, "lines"), 0), "file");
    json_t *sources = json_object_get(reply, "sources"), *source;
    const char *file;

    json_object_foreach (sources, file, source)
        json_object_set_new(source, "text", json_object());
    mark_wanted(json_object_get(reply, "lines"), sources);
    json_object_foreach (sources, file, source) {
        const char *status =
            read_source(file, source, json_object_get(params, "source-map"), built);
        const char *path = json_get_string(source, "path");

        json_object_set_new(source, "status", json_string(status));
        if (strcmp(status, "changed") == 0)
            warn(reply, "source_changed",
                 json_sprintf(
                     "%s fails the checksum in the debug info, so it is not what was built "
                     "and its lines may be the wrong ones: point --source-map at that version",
                     path));
        else if (strcmp(status, "newer") == 0)
            warn(reply, "source_changed",
                 json_sprintf("%s is newer than the build, so its lines may be the wrong ones: "
                              "point --source-map at the version that was built",
                              path));
        else if (strcmp(status, "missing") == 0 && strcmp(file, main_file) == 0 &&
                 sources_are_wanted(params))
            warn(reply, "source_missing",
                 json_sprintf("cannot read %s: %s", file,
                              file[0] == '/' ? "if its tree has moved, add --source-map OLD=NEW"
                                             : "say where its tree is with --source-map .=DIR"));
    }
}

const char *sources_line(const json_t *reply, const char *file, json_int_t line)
{
    const json_t *source = json_object_get(json_object_get(reply, "sources"), file);
    char key[24];

    snprintf(key, sizeof key, "%" JSON_INTEGER_FORMAT, line);
    return json_string_value(json_object_get(json_object_get(source, "text"), key));
}
