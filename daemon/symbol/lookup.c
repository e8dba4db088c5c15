#include "symbol/lookup.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/file.h"
#include "symbol/child.h"
#include "symbol/helper.h"

#define HELPER_DEADLINE_NS (4 * HELPER_CPU_SECONDS * NS_PER_S)
#define MAX_ANSWER_BYTES (64 * MIB)

static void note_binary(struct notes *notes, const struct search *search)
{
    const struct debug_refs *refs = &search->binary.refs;

    notes_set(notes, FACT_LINK, search->link);
    notes_set(notes, FACT_UNWIND,
              refs->has_eh_frame      ? refs->has_debug_frame ? "eh_frame,debug_frame" : "eh_frame"
              : refs->has_debug_frame ? "debug_frame"
                                      : "none");
    if (refs->has_dwarf || refs->has_mini_debug_info || refs->is_go)
        notes_set(notes, FACT_SELF_CONTAINED, "yes");
    if (!notes->facts[FACT_NAMES] || refs->has_symtab) {
        notes_set(notes, FACT_NAMES,
                  refs->has_symtab            ? "symtab"
                  : refs->has_mini_debug_info ? "mini_debug_info"
                  : refs->has_dynsym          ? "dynsym"
                                              : "none");
    }
    if (refs->is_go) {
        notes_set(notes, FACT_NAMES, "gopclntab");
        notes_set(notes, FACT_UNWIND, refs->has_eh_frame ? "gopclntab,eh_frame" : "gopclntab");
    }
    if (search->runtime_problem)
        notes_set(notes, FACT_RUNTIME_PROBLEM, search->runtime_problem->message);
}

static void note_sources(struct notes *notes, const struct search *search)
{
    const struct found_file *debug = &search->debug;

    if (debug->fd >= 0)
        notes_set(notes, FACT_DEBUG_FILE, debug->downloaded ? NULL : debug->path);
    if (search->binary.refs.is_go) {
        notes_set(notes, FACT_LINES, "gopclntab");
        return;
    }
    if (debug->refs.has_symtab && strcmp(notes_fact(notes, FACT_NAMES), "symtab") != 0)
        notes_set(notes, FACT_NAMES, debug->downloaded ? "debuginfod" : "debug_file");
    if (debug->refs.has_dwarf || search->binary.refs.has_dwarf)
        notes_set(notes, FACT_LINES,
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
                        "its debug info is damaged, or needs more than the limit of %d MiB",
                        HELPER_MEMORY_MIB);
}

static struct error *start_helper(struct lookup_context *context, const struct search *search,
                                  const struct request *request, int output, struct child *child)
{
    AUTO_CLOSE int input = memfd_create("request", MFD_CLOEXEC);
    AUTO_BUFFER struct buffer packed = {0};
    const int fds[HELPER_FD_COUNT] = {
        input, output, -1, search->binary.fd, search->debug.fd, search->shared.fd};
    const struct spawning spawning = {(const char *[]){"profd", HELPER_READ, NULL},
                                      (const char *[]){NULL}, fds, COUNT_OF(fds)};

    request_put(request, &packed);
    if (input < 0 || output < 0 || !file_write_all(input, packed.at, packed.count) ||
        lseek(input, 0, SEEK_SET) < 0)
        return error_from_errno("cannot write the helper's request");
    return child_start(child, context->spawner, &spawning, HELPER_DEADLINE_NS);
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
                                const struct request *request, struct notes *answer,
                                kept_code_list *code, int64_t *cpu_ns)
{
    AUTO_CLOSE int output = memfd_create("answer", MFD_CLOEXEC);
    AUTO_BUFFER struct buffer packed = {0};
    struct child child = NO_CHILD;
    struct error *error = start_helper(context, search, request, output, &child);

    if (error)
        return blame_job(context, error);
    while (!child_is_over(&child, 100)) {
        enum files_change change = context->tend(context->owner, search);

        if (change == FILES_KEPT && clock_monotonic_ns() <= context->give_up_ns)
            continue;
        child_finish(&child);
        if (change == FILES_COPIED)
            return ask_helper(context, search, request, answer, code, cpu_ns);
        return error_create(ERROR_UNAVAILABLE,
                            change == FILES_GONE
                                ? "its mount had to be let go before its debug info was read"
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
static void list_open_questions(const struct notes *notes, bool new_sources,
                                const address_list *asked, address_list *addresses)
{
    array_each (address, asked) {
        if (!notes_find_address(notes, *address))
            array_push(addresses, *address);
    }
    array_each (noted, &notes->addresses) {
        bool lacks =
            noted->position_count == 0 || !notes->positions.at[noted->first_position].function;

        if (new_sources && lacks)
            array_push(addresses, noted->address);
    }
    address_list_tidy(addresses);
}

/* Debug info that has been too much for the helper is not read again, but the code still is.
 * Returns false if it has just proved too much, and has taken that code with it. */
static bool read_sources(struct lookup_context *context, struct store_reader *reader,
                         struct lookup lookup, struct notes *notes, kept_code_list *code,
                         struct lookup_outcome *outcome)
{
    struct search *search = lookup.search;
    AUTO_FREE char *fingerprint = memory_format("%" PRIx64, search->fingerprint);
    AUTO_FREE char *given_up = memory_format("!%s", fingerprint);
    CLEANUP(request_deinit)
    struct request request = {!search->fingerprint ||
                              strcmp(notes_fact(notes, FACT_SOURCES), given_up) == 0};
    AUTO_NOTES struct notes answer;

    notes_init(&answer);
    if (!request.skips_debug_info)
        list_open_questions(notes, strcmp(notes_fact(notes, FACT_SOURCES), fingerprint) != 0,
                            lookup.addresses, &request.to_name);
    outcome->was_cut_short = has_failed_to_read(
        context, keeping_plan(reader, lookup.identity, search, lookup.code,
                              lookup.was_sampled ? lookup.addresses : NULL, &request));
    outcome->wants_spare_code = request.spare_room_bytes > 0;
    if (outcome->was_cut_short || (request.to_name.count == 0 && !request_wants_code(&request)))
        return true;

    struct error *error = ask_helper(context, search, &request, &answer, code, &outcome->cpu_ns);
    outcome->was_cut_short = error && error->code == ERROR_UNAVAILABLE;

    bool gives_up = error && error->code != ERROR_UNAVAILABLE && !request.skips_debug_info;
    if (!request.skips_debug_info) {
        notes_set(notes, FACT_PROBLEM, error ? error->message : notes_fact(&answer, FACT_PROBLEM));
        if (!error || gives_up)
            notes_set(notes, FACT_SOURCES, error ? given_up : fingerprint);
    }
    if (error)
        kept_code_list_deinit(code);
    if (error_dismiss(error) || request.skips_debug_info)
        return !gives_up;

    note_sources(notes, search);
    array_each (kept, code)
        kept->sources = search->fingerprint;
    array_each (address, &request.to_name)
        array_push(&answer.addresses, (struct noted_address){*address});
    notes_absorb(notes, &answer);
    return true;
}

static void note_lack(struct notes *notes, const struct search *search, const char *fetch_problem)
{
    AUTO_FREE char *mismatch =
        search->mismatch ? memory_format("%s is from another build", search->mismatch) : NULL;

    if (!notes->facts[FACT_SOURCES])
        notes_set(notes, FACT_PROBLEM, mismatch ?: fetch_problem);
}

struct search *lookup_search(struct lookup_context *context, struct search *search)
{
    uint64_t resource = XXH3_64bits(search->identity, strlen(search->identity));

    return search->has_run ||
                   errands_run(context->errands, resource, search_run, search_destroy, search)
               ? search
               : NULL;
}

struct lookup_outcome lookup_run(struct lookup_context *context, struct lookup lookup)
{
    struct search *search = lookup.search;
    CLEANUP(store_reader_close_at) struct store_reader *reader = store_reader_open(context->store);
    AUTO_BUFFER struct buffer before = {0};
    AUTO_BUFFER struct buffer after = {0};
    AUTO_NOTES struct notes notes;
    CLEANUP(kept_code_list_deinit) kept_code_list code = {0};
    struct lookup_outcome outcome = {.was_cut_short = true, .needs_files = true};

    /* Going on without the old notes would overwrite them. */
    notes_init(&notes);

    if (has_failed_to_read(context, store_read_notes(reader, lookup.identity, &before))) {
        search_destroy(search);
        return outcome;
    }
    notes_unpack(&notes, &before);
    if (!search->has_run && notes.facts[FACT_LINK])
        search->link = memory_copy_string(notes_fact(&notes, FACT_LINK));
    search->wants_binary = notes.facts[FACT_SELF_CONTAINED] || !notes.facts[FACT_UNWIND] ||
                           lookup.was_sampled || lookup.code->addresses.count;
    if (!lookup_search(context, search))
        return outcome;

    outcome.was_cut_short = false;
    if (search->binary.fd >= 0)
        note_binary(&notes, search);
    if (!read_sources(context, reader, lookup, &notes, &code, &outcome))
        read_sources(context, reader, lookup, &notes, &code, &outcome);
    if (!search->fingerprint)
        note_lack(&notes, search, lookup.fetch_problem);

    outcome.needs_files =
        notes.facts[FACT_SELF_CONTAINED] || !notes.facts[FACT_UNWIND] || search->debug.in_own_root;
    outcome.can_be_reopened = search->binary_is_at_path && !search->debug.in_own_root;
    outcome.is_old = outcome.can_be_reopened && search->binary_is_old;
    memcpy(outcome.lacking, search->lacking, sizeof outcome.lacking);

    notes_pack(&notes, &after);
    if (lookup.was_sampled || code.count || after.count != before.count ||
        memcmp(after.at, before.at, after.count) != 0)
        outcome.was_cut_short |=
            !store_submit_notes(context->store, lookup.identity, search->path, &after, &code);
    search_destroy(search);
    return outcome;
}
