#include "report/export/writers.h"

#include "base/text.h"

static void put_subject(struct buffer *out, const json_t *envelope)
{
    const json_t *subject = json_object_get(envelope, "subject");
    AUTO_FREE char *comm = text_escape(json_get_string(subject, "comm"), TEXT_TERMINAL);
    double processes = json_get_number(subject, "processes");

    if (json_object_get(subject, "pid"))
        buffer_printf(out, "%s[%.0f]", comm, json_get_number(subject, "pid"));
    else
        buffer_printf(out, "%.0f process%s", processes, processes == 1 ? "" : "es");
}

static void put_window(struct buffer *out, const json_t *envelope)
{
    const json_t *window = json_object_get(envelope, "window");
    time_t ends[] = {(time_t)json_get_number(window, "since"),
                     (time_t)json_get_number(window, "until")};
    char text[2][32];
    struct tm parts;

    for (size_t i = 0; i < COUNT_OF(ends); i++)
        strftime(text[i], sizeof text[i], "%F %T", gmtime_r(&ends[i], &parts));
    buffer_printf(out, ", %s to %s UTC", text[0],
                  strncmp(text[0], text[1], strlen("2000-01-01 ")) ? text[1]
                                                                   : strchr(text[1], ' ') + 1);
}

char *writers_title(const json_t *envelope)
{
    const json_t *quality = json_object_get(envelope, "quality");
    struct buffer title = {0};

    put_subject(&title, envelope);
    put_window(&title, envelope);
    buffer_printf(&title, ", %.0f %s samples in %.0f recorded seconds, %.0f lost",
                  json_get_number(envelope, "samples"), json_get_string(envelope, "kind"),
                  json_get_number(quality, "recorded_seconds"), json_get_number(quality, "lost"));
    if (json_get_number(quality, "shown") < 1)
        buffer_printf(&title, ", %.1f%% shown", 100 * json_get_number(quality, "shown"));
    return buffer_take_string(&title);
}

bool writers_may_grow(const struct buffer *file)
{
    return memory_budget_allows(2 * file->count);
}
