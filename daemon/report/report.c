#include "report/report.h"

#include "base/file.h"
#include "report/envelope.h"

struct error *report_run(const struct report *report, const struct sources *sources,
                         const json_t *params, struct rights rights, json_t **reply)
{
    struct selector selector = selector_from_params(params, clock_wall_ms());
    CLEANUP(answer_deinit) struct answer answer = {0};

    if (report->kind && json_object_get(params, "kind") && strcmp(selector.kind, report->kind) != 0)
        return error_create(ERROR_INVALID, "this question is about %s time (leave out --kind)",
                            report->kind);
    selector.kind = report->kind ?: selector.kind;
    TRY(query_run(sources, &selector, rights, report->detail, &answer));
    *reply = envelope_create(&answer);
    report->write(&answer, params, *reply);
    return NULL;
}

json_t *report_add_list(json_t *reply, const char *key, const json_t *params, uint32_t *count)
{
    json_int_t limit = json_integer_value(json_object_get(params, "limit"));
    json_t *list = json_array();

    json_object_set_new(reply, "total_rows", json_integer(*count));
    json_object_set_new(reply, key, list);
    if (limit && limit < *count)
        *count = (uint32_t)limit;
    return list;
}

void report_set_self_and_total(json_t *row, struct amount self, struct amount total)
{
    json_set_count(row, "self_samples", self.samples);
    json_set_seconds(row, "self_seconds", self.weight);
    json_set_count(row, "total_samples", total.samples);
    json_set_seconds(row, "total_seconds", total.weight);
}

json_t *report_string(const struct answer *answer, uint32_t string)
{
    return json_string(dictionary_string(&answer->dictionary, string));
}

const char *report_object_name(const struct dictionary *dictionary, uint32_t code)
{
    return file_name_of(dictionary_string(dictionary, dictionary_code(dictionary, code)->path));
}
