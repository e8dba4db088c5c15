/* The window as a file. The daemon writes to no path of the caller's: the bytes go in the reply. */
#include "base/base64.h"
#include "query/extract.h"
#include "report/envelope.h"
#include "report/report.h"

static struct error *run_export(const struct inquiry *inquiry, json_t **reply)
{
    const struct selector *selector = &inquiry->selector;
    CLEANUP(answer_deinit) struct answer answer = {0};
    AUTO_BUFFER struct buffer file = {0};

    if (selector->through || selector->mode != MODE_BOTH ||
        json_object_get(inquiry->params, "kind"))
        return error_create(ERROR_INVALID, "a database has all of its processes' samples (give "
                                           "--through, --mode and --kind when you ask it)");
    TRY(query_run(inquiry->sources, selector, inquiry->rights,
                  (struct needs){DETAIL_RECORDED, .only_sums = true}, &answer));
    TRY(extract_database(inquiry->sources, selector, inquiry->rights, &file));

    AUTO_FREE char *text = base64_encode(&file);
    *reply = envelope_create(&answer);
    json_object_update_new(*reply,
                           json_pack("{s:s, s:I, s:o}", "format", "db", "size_bytes",
                                     (json_int_t)file.count, "base64", json_string_nocheck(text)));
    return NULL;
}

const struct report report_export = {.run = run_export};
