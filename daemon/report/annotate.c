/* Which line, and which instruction? */
#include <sys/utsname.h>

#include "report/envelope.h"
#include "report/listing_json.h"
#include "report/report.h"
#include "report/shares.h"
#include "report/warnings.h"

enum {
    MAX_INSTRUCTIONS = 100000
};

static json_t *write_subject(const struct answer *answer, const struct subject_function *subject,
                             const struct listing *listing)
{
    const struct code *code = dictionary_code(&answer->dictionary, subject->code);
    const struct notes *notes = &subject->pieces.file_notes;
    AUTO_FREE char *build_id = report_build_id(&answer->dictionary, subject->code);
    json_t *object =
        json_pack("{s:o, s:s, s:o, s:o, s:o}", "name", report_string(answer, subject->name),
                  "object", report_object_name(&answer->dictionary, subject->code), "path",
                  report_string(answer, code->path), "build_id",
                  build_id ? json_string(build_id) : json_null(), "debug_info",
                  json_text(notes->facts[FACT_LINES] ? notes_fact(notes, FACT_LINES) : "none"));

    if (notes->facts[FACT_DEBUG_FILE])
        json_object_set_new(object, "debug_file", json_text(notes_fact(notes, FACT_DEBUG_FILE)));
    if (subject->pieces.list.count)
        json_set_count(object, "built", subject->pieces.list.at[0].built_s);
    report_set_amount(object, answer, "self_", listing->cost.self);
    report_set_amount(object, answer, "total_", listing->total);
    return object;
}

static void warn_of_kernel(json_t *reply, const struct answer *answer, const char *object)
{
    struct utsname system = {0};

    uname(&system);
    if (!answer->rights.full)
        warnings_add(reply, "no_code",
                     "samples are shown by offset: the kernel's code is only for "
                     "root and the group profd");
    else if (strcmp(object, "[bpf]") == 0)
        warnings_add(reply, "no_code",
                     "samples are shown by offset: the kernel compiled this code "
                     "itself, and bpftool prog dump jited lists it");
    else
        warnings_add(reply, "no_code",
                     "samples are shown by offset, because no %s with that build id has this "
                     "function: install linux-image-%s-dbg (Debian), -dbgsym (Ubuntu) or "
                     "kernel-debuginfo (Fedora, RHEL), or set debuginfod-urls",
                     strcmp(object, "[kernel]") == 0 ? "vmlinux" : ".ko file", system.release);
}

static const char *why_no_lines(const struct notes *notes)
{
    if (notes->facts[FACT_PROBLEM])
        return notes_fact(notes, FACT_PROBLEM);
    return notes->facts[FACT_LINES] ? "the file's debug info does not cover this function"
                                    : "for lines, build it with -g, or install its debug package";
}

static void warn_of_lacks(json_t *reply, const struct answer *answer,
                          const struct subject_function *subject, const struct listing *listing)
{
    const struct dictionary *dictionary = &answer->dictionary;
    const struct notes *notes = &subject->pieces.file_notes;
    size_t without_code = 0;

    array_each (at, &listing->instructions)
        without_code += !at->piece;
    if (listing->blurred.weight)
        warnings_add(reply, "folded_addresses",
                     "roll-ups keep no address for %.2g%% of this function's time, which is in its "
                     "totals and on no line%s",
                     100 * share_of(listing->blurred, listing->total),
                     warnings_way_to_detail(answer));
    if (subject->pieces.is_pending)
        warnings_add(reply, "symbols_pending", "its code is still being read: ask again");
    else if (without_code && dictionary_code(dictionary, subject->code)->kind == CODE_KERNEL)
        warn_of_kernel(reply, answer, report_object_name(dictionary, subject->code));
    else if (without_code)
        warnings_add(reply, "no_code",
                     "%zu sampled addresses are shown without their code, which was not kept: "
                     "unless the function is over 1 MiB, put that build back at its path, and ask "
                     "a profd that is recording",
                     without_code);
    else if (listing->lines.count == 1)
        warnings_add(reply, "no_lines", "there is assembly alone: %s", why_no_lines(notes));
}

static struct error *run_annotate(const struct inquiry *inquiry, json_t **reply)
{
    const json_t *params = inquiry->params;
    const char *wanted = json_get_string(params, "function");
    const char *object = json_get_string(params, "object");
    CLEANUP(answer_deinit) struct answer answer = {0};
    CLEANUP(subject_function_deinit) struct subject_function subject = {0};
    CLEANUP(listing_deinit) struct listing listing = {0};

    TRY(query_run(inquiry->sources, &inquiry->selector, inquiry->rights,
                  (struct needs){DETAIL_ADDRESSES, .only_sums = true}, &answer));
    TRY(subject_function_find(&subject, inquiry->sources, &answer, wanted, object));
    listing_init(&listing, &answer, &subject,
                 strcmp(json_get_string(params, "syntax"), "intel") == 0 ? SYNTAX_INTEL
                                                                         : SYNTAX_ATT);
    if (listing.instructions.count > MAX_INSTRUCTIONS)
        return error_create(ERROR_LIMIT,
                            "that function has over %d instructions (use profctl top --by line)",
                            MAX_INSTRUCTIONS);

    *reply = envelope_create(&answer);
    json_object_set_new(*reply, "function",
                        subject.frames.count ? write_subject(&answer, &subject, &listing)
                                             : json_null());
    listing_write(&listing, &answer, params, *reply);
    if (subject.frames.count)
        warn_of_lacks(*reply, &answer, &subject, &listing);
    else if (*object && answer.profile.total.samples)
        warnings_add(*reply, "no_such_function",
                     "no sample has a function named %.200s in %.200s: try without --object",
                     wanted, object);
    else
        warnings_add_unseen(*reply, &answer, wanted);
    return NULL;
}

const struct report report_annotate = {.run = run_annotate, .is_of_one_host = true};
