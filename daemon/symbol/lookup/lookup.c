#include "symbol/lookup/lookup.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "symbol/helper/child.h"
#include "symbol/helper/helper.h"

#define HELPER_DEADLINE_NS (4 * HELPER_CPU_SECONDS * NS_PER_S)
#define MAX_ANSWER_BYTES (64 * MIB)

static void note_binary(struct debug_info *debug_info, const struct search *search)
{
    const struct debug_refs *refs = &search->binary.refs;

    debug_info_set(debug_info, PROPERTY_LINK, search->link);
    debug_info_set(debug_info, PROPERTY_UNWIND,
                   refs->has_eh_frame ? refs->has_debug_frame ? "eh_frame,debug_frame" : "eh_frame"
                   : refs->has_debug_frame ? "debug_frame"
                                           : "none");
    if (refs->has_dwarf || refs->has_mini_debug_info || search->function_table)
        debug_info_set(debug_info, PROPERTY_SELF_CONTAINED, "yes");
    if (!debug_info->properties[PROPERTY_NAMES] || refs->has_symtab) {
        debug_info_set(debug_info, PROPERTY_NAMES,
                       refs->has_symtab            ? "symtab"
                       : refs->has_mini_debug_info ? "mini_debug_info"
                       : refs->has_dynsym          ? "dynsym"
                                                   : "none");
    }
    if (search->function_table) {
        AUTO_FREE char *unwind =
            memory_format("%s%s", search->function_table, refs->has_eh_frame ? ",eh_frame" : "");

        debug_info_set(debug_info, PROPERTY_NAMES, search->function_table);
        debug_info_set(debug_info, PROPERTY_UNWIND, unwind);
    }
    if (search->runtime_problem)
        debug_info_set(debug_info, PROPERTY_RUNTIME_PROBLEM, search->runtime_problem->message);
}

static void note_sources(struct debug_info *debug_info, const struct search *search)
{
    const struct found_file *debug = &search->debug;

    if (debug->fd >= 0)
        debug_info_set(debug_info, PROPERTY_DEBUG_FILE, debug->downloaded ? NULL : debug->path);
    if (search->function_table) {
        debug_info_set(debug_info, PROPERTY_LINES, search->function_table);
        return;
    }
    if (debug->refs.has_symtab &&
        strcmp(debug_info_property(debug_info, PROPERTY_NAMES), "symtab") != 0)
        debug_info_set(debug_info, PROPERTY_NAMES, debug->downloaded ? "debuginfod" : "debug_file");
    if (debug->refs.has_dwarf || search->binary.refs.has_dwarf)
        debug_info_set(debug_info, PROPERTY_LINES,
                       debug->fd < 0       ? "binary"
                       : debug->downloaded ? "debuginfod"
                                           : "debug_file");
}

static struct error *explain(struct child_end end)
{
    if (end.was_interrupted)
        return error_create(ERROR_UNAVAILABLE,
                            "the helper was stopped before it had read the debug info: ask again");
    if (end.ran_out_of_time)
        return error_create(ERROR_LIMIT,
                            "reading its debug info took longer than the limit of %d seconds",
                            HELPER_CPU_SECONDS);
    if (end.status == HELPER_EXIT_UNCONFINED)
        return error_create(ERROR_UNAVAILABLE,
                            "the helper could not give up its privileges, so it read nothing");
    return error_create(ERROR_CORRUPT,
                        "its debug info is damaged, or needs more than the limit of %zu MiB",
                        helper_memory_bytes() / MIB);
}

static struct error *start_helper(struct lookup_context *context, const struct search *search,
                                  const struct request *request, int output, struct child *child)
{
    AUTO_CLOSE int input = memfd_create("request", MFD_CLOEXEC);
    AUTO_BUFFER struct buffer packed = {0};
    const int fds[HELPER_FD_COUNT] = {
        input, output, -1, search->binary.fd, search->debug.fd, search->shared.fd};
    const struct spawn_options spawn_options = {.arguments =
                                                    (const char *[]){"profd", HELPER_READ, NULL},
                                                .environment = (const char *[]){NULL},
                                                .fds = fds,
                                                .fd_count = COUNT_OF(fds)};

    request_put(request, &packed);
    if (input < 0 || output < 0 || !file_write_all(input, packed.at, packed.count) ||
        lseek(input, 0, SEEK_SET) < 0)
        return error_from_errno("cannot write the helper's request");
    return child_start(child, context->spawner, &spawn_options, HELPER_DEADLINE_NS);
}

/* Only the daemon's own faults are the job's. Any user can make a file that is hard to read. */
static struct error *blame_job(struct lookup_context *context, struct error *error)
{
    job_health_report(context->jobs, JOB_SYMBOLS, error_create(error->code, "%s", error->message));
    error->code = ERROR_UNAVAILABLE;
    return error;
}

/* Takes the outcome of reading the store. A success does not clear a failure of the helper's. */
static bool has_failed_to_read(struct lookup_context *context, struct error *error)
{
    if (error && error->code == ERROR_CORRUPT)
        return error_dismiss(error); /* the store has logged it, and reports on its repair */
    if (error || context->cannot_read_store)
        context->cannot_read_store = job_health_report(context->jobs, JOB_SYMBOLS, error);
    return context->cannot_read_store;
}

/* ERROR_UNAVAILABLE says nothing about the file, and is worth another try. */
static struct error *ask_helper(struct lookup_context *context, struct search *search,
                                const struct request *request, struct debug_info *answer,
                                kept_code_list *code, int64_t *cpu_ns)
{
    AUTO_CLOSE int output = memfd_create("answer", MFD_CLOEXEC);
    AUTO_BUFFER struct buffer packed = {0};
    struct child child = NO_CHILD;
    struct error *error = start_helper(context, search, request, output, &child);

    if (error)
        return blame_job(context, error);
    while (!child_is_over(&child, 100)) {
        enum files_change change = context->update(context->owner, search);

        if (change == FILES_KEPT && clock_monotonic_ns() <= context->give_up_ns)
            continue;
        child_finish(&child);
        if (change == FILES_COPIED)
            return ask_helper(context, search, request, answer, code, cpu_ns);
        return error_create(ERROR_UNAVAILABLE,
                            change == FILES_GONE
                                ? "profd closed it to free its mount before its debug info was read"
                                : "profd stopped before it had read the debug info");
    }

    struct child_end end = child_finish(&child);
    *cpu_ns = end.cpu_ns;
    if (end.status == HELPER_EXIT_UNCONFINED)
        return blame_job(context, explain(end));
    job_health_report(context->jobs, JOB_SYMBOLS, NULL);
    if (end.status != 0 || lseek(output, 0, SEEK_SET) < 0 ||
        !file_read_fd(output, MAX_ANSWER_BYTES, &packed) ||
        !request_take_answer(answer, code, &packed))
        return explain(end);
    return NULL;
}

/* New sources are also asked about the addresses that the old ones left unanswered. */
static void list_open_questions(const struct debug_info *debug_info, bool new_sources,
                                const address_list *asked, address_list *addresses)
{
    array_each (address, asked) {
        if (!debug_info_find_address(debug_info, *address))
            array_push(addresses, *address);
    }
    array_each (noted, &debug_info->addresses) {
        bool lacks =
            noted->position_count == 0 || !debug_info->positions.at[noted->first_position].function;

        if ((new_sources && lacks) || debug_info_lacks_first_lines(debug_info))
            array_push(addresses, noted->address);
    }
    address_list_tidy(addresses);
}

/* Debug info that has been too much for the helper is not read again, but the code still is.
 * Returns false if it has just proved too much, and has taken that code with it. */
static bool read_sources(struct lookup_context *context, struct store_reader *reader,
                         struct lookup lookup, struct debug_info *debug_info, kept_code_list *code,
                         struct lookup_outcome *outcome)
{
    struct search *search = lookup.search;
    AUTO_FREE char *fingerprint = memory_format("%" PRIx64, search->fingerprint);
    AUTO_FREE char *given_up = memory_format("!%s", fingerprint);
    CLEANUP(request_deinit)
    struct request request = {
        .skips_debug_info =
            !search->fingerprint ||
            strcmp(debug_info_property(debug_info, PROPERTY_SOURCES), given_up) == 0};
    AUTO_DEBUG_INFO struct debug_info answer;

    debug_info_init(&answer);
    if (!request.skips_debug_info)
        list_open_questions(
            debug_info, strcmp(debug_info_property(debug_info, PROPERTY_SOURCES), fingerprint) != 0,
            lookup.addresses, &request.to_name);
    outcome->was_cut_short = has_failed_to_read(
        context, code_policy_choose(reader, lookup.identity, search, lookup.code,
                                    lookup.was_sampled ? lookup.addresses : NULL, &request));
    outcome->wants_spare_code = request.spare_room_bytes > 0;
    if (outcome->was_cut_short || (request.to_name.count == 0 && !request_wants_code(&request)))
        return true;

    struct error *error = ask_helper(context, search, &request, &answer, code, &outcome->cpu_ns);
    outcome->was_cut_short = error && error->code == ERROR_UNAVAILABLE;

    bool gives_up = error && error->code != ERROR_UNAVAILABLE && !request.skips_debug_info;
    if (!request.skips_debug_info) {
        debug_info_set(debug_info, PROPERTY_PROBLEM,
                       error ? error->message : debug_info_property(&answer, PROPERTY_PROBLEM));
        if (!error || gives_up)
            debug_info_set(debug_info, PROPERTY_SOURCES, error ? given_up : fingerprint);
    }
    if (error)
        kept_code_list_deinit(code);
    if (error_dismiss(error) || request.skips_debug_info)
        return !gives_up;

    note_sources(debug_info, search);
    debug_info_set(debug_info, PROPERTY_FIRST_LINES, "yes");
    array_each (kept, code)
        kept->sources = search->fingerprint;
    array_each (address, &request.to_name)
        array_push(&answer.addresses, (struct debug_address){*address});
    debug_info_absorb(debug_info, &answer);
    return true;
}

static void note_lack(struct debug_info *debug_info, const struct search *search,
                      const char *fetch_problem)
{
    AUTO_FREE char *mismatch =
        search->mismatch ? memory_format("%s is from another build", search->mismatch) : NULL;

    if (!debug_info->properties[PROPERTY_SOURCES])
        debug_info_set(debug_info, PROPERTY_PROBLEM, mismatch ?: fetch_problem);
}

struct search *lookup_search(struct lookup_context *context, struct search *search)
{
    uint64_t resource = hash_text(search->identity, 0);

    return search->has_run || timed_calls_run(context->timed_calls, resource, search_run,
                                              search_destroy, search)
               ? search
               : NULL;
}

struct lookup_outcome lookup_run(struct lookup_context *context, struct lookup lookup)
{
    struct search *search = lookup.search;
    CLEANUP(store_reader_close_at) struct store_reader *reader = store_reader_open(context->store);
    AUTO_BUFFER struct buffer before = {0};
    AUTO_BUFFER struct buffer after = {0};
    AUTO_DEBUG_INFO struct debug_info debug_info;
    CLEANUP(kept_code_list_deinit) kept_code_list code = {0};
    struct lookup_outcome outcome = {.was_cut_short = true, .needs_files = true};

    /* Going on without the old debug info would overwrite it. */
    debug_info_init(&debug_info);

    if (has_failed_to_read(context, store_read_debug_info(reader, lookup.identity, &before))) {
        search_destroy(search);
        return outcome;
    }
    debug_info_unpack(&debug_info, &before);
    if (!search->has_run && debug_info.properties[PROPERTY_LINK])
        search->link = memory_copy_string(debug_info_property(&debug_info, PROPERTY_LINK));
    search->wants_binary = debug_info.properties[PROPERTY_SELF_CONTAINED] ||
                           !debug_info.properties[PROPERTY_UNWIND] || lookup.was_sampled ||
                           lookup.code->addresses.count;
    if (!lookup_search(context, search))
        return outcome;

    outcome.was_cut_short = false;
    if (search->binary.fd >= 0)
        note_binary(&debug_info, search);
    if (!read_sources(context, reader, lookup, &debug_info, &code, &outcome))
        read_sources(context, reader, lookup, &debug_info, &code, &outcome);
    if (!search->fingerprint)
        note_lack(&debug_info, search, lookup.fetch_problem);

    outcome.needs_files = debug_info.properties[PROPERTY_SELF_CONTAINED] ||
                          !debug_info.properties[PROPERTY_UNWIND] || search->debug.in_own_root;
    outcome.can_be_reopened = search->binary_is_at_path && !search->debug.in_own_root;
    outcome.is_old = outcome.can_be_reopened && search->binary_is_old;
    outcome.is_futile = !search->fingerprint && search->watch_fd >= 0 && !outcome.was_cut_short;
    memcpy(outcome.lacking, search->lacking, sizeof outcome.lacking);

    debug_info_pack(&debug_info, &after);
    if (lookup.was_sampled || code.count || after.count != before.count ||
        memcmp(after.at, before.at, after.count) != 0)
        outcome.was_cut_short |=
            !store_submit_debug_info(context->store, lookup.identity, search->path, &after, &code);
    search_destroy(search);
    return outcome;
}
