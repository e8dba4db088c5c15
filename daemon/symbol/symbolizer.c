#include "symbol/symbolizer.h"

#include <fcntl.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/thread.h"
#include "symbol/agenda.h"
#include "symbol/fetcher.h"
#include "symbol/file_copy.h"

#define SEARCH_DEADLINE_NS (3 * NS_PER_S)
#define LAST_ROUNDS_NS (3 * NS_PER_S)
#define COPY_AFTER_NS (200 * NS_PER_MS) /* most rounds are over sooner than a copy would be */
#define COPIES_BUDGET_BYTES (256 * MIB)

struct symbolizer {
    pthread_t thread;

    /* The thread's own. */
    struct lookup_context context;
    struct fetcher *fetcher; /* NULL without debuginfod */
    struct subject *current; /* of the round under way */

    pthread_mutex_t lock;
    pthread_cond_t has_work, did_work;
    struct agenda agenda;
    ARRAY(char *) debug_dirs;
    int proc_fd;
    struct root_mounts roots;
    int64_t wake_ns; /* when the thread means to look at the agenda again */
    bool stopping;
};

static int open_root(const struct symbolizer *symbolizer, const struct subject *subject)
{
    int fd = -1;

    for (size_t i = 0; fd < 0 && i < VIEWER_COUNT && subject->viewers[i]; i++) {
        char path[32];

        snprintf(path, sizeof path, "%u/root", subject->viewers[i]);
        fd = openat(symbolizer->proc_fd, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    }
    return fd;
}

static struct search *prepare_search(struct symbolizer *symbolizer, struct subject *subject)
{
    if (subject->search)
        return TAKE(subject->search);

    struct search *search = search_create(subject->identity, subject->path);
    search->is_kernel = subject->is_kernel;
    agenda_release(&symbolizer->agenda, subject, search);
    if (search->root_fd < 0)
        search->root_fd = open_root(symbolizer, subject);
    if (symbolizer->fetcher)
        search->cache_fd = file_duplicate(fetcher_cache_fd(symbolizer->fetcher));
    array_each (folder, &symbolizer->debug_dirs)
        array_push(&search->debug_dirs, memory_copy_string(*folder));
    array_push(&search->debug_dirs, memory_copy_string("/usr/lib/debug"));
    return search;
}

static void add_wishes(struct subject *subject, const struct code_wishes *wishes)
{
    array_each (address, &wishes->addresses) {
        if (subject->code.addresses.count < AGENDA_MAX_ADDRESSES)
            array_push(&subject->code.addresses, *address);
    }
    array_each (function, &wishes->kernel_functions) {
        subject->is_kernel = true;
        if (subject->code.kernel_functions.count < AGENDA_MAX_ADDRESSES)
            array_push(
                &subject->code.kernel_functions,
                (struct kernel_function){function->start, memory_copy_string(function->name)});
    }
}

static bool is_overdue(const struct subject *subject)
{
    return subject->released_ns && clock_monotonic_ns() > subject->released_ns + COPY_AFTER_NS;
}

static size_t room_for_copies(const struct symbolizer *symbolizer, const struct search *running)
{
    size_t used_bytes = running ? running->copied_bytes : 0;

    map_each (entry, &symbolizer->agenda.by_hash) {
        const struct subject *subject = entry->value;

        used_bytes += subject->search ? subject->search->copied_bytes : 0;
    }
    return COPIES_BUDGET_BYTES - MIN(used_bytes, COPIES_BUDGET_BYTES);
}

static struct subject *find_overdue(const struct symbolizer *symbolizer)
{
    map_each (entry, &symbolizer->agenda.by_hash) {
        struct subject *subject = entry->value;

        if (subject->fd >= 0 && is_overdue(subject))
            return subject;
    }
    return NULL;
}

/* Copies the files that are in somebody's way, and whose round has not come yet. One that does not
 * fit is left to be opened by its path. Called with the lock held, which it lets go of meanwhile.
 */
static void copy_waiting_files(struct symbolizer *symbolizer, const struct search *running)
{
    for (struct subject *subject; (subject = find_overdue(symbolizer));) {
        if (subject->search)
            search_destroy(TAKE(subject->search));

        struct search *search = prepare_search(symbolizer, subject);
        size_t room_bytes = room_for_copies(symbolizer, running);
        struct root_mounts roots = symbolizer->roots;

        subject->released_ns = subject->is_in_round ? subject->released_ns : 0;
        subject->pins++;
        pthread_mutex_unlock(&symbolizer->lock);
        search = lookup_search(&symbolizer->context, search);
        if (search && !file_copy_replace(search, roots, symbolizer->context.errands, room_bytes))
            search_destroy(TAKE(search));
        pthread_mutex_lock(&symbolizer->lock);
        subject->pins--;
        subject->search = search;
    }
}

static enum files_change tend_files(void *self, struct search *running)
{
    struct symbolizer *symbolizer = self;

    pthread_mutex_lock(&symbolizer->lock);
    copy_waiting_files(symbolizer, running);

    struct root_mounts roots = symbolizer->roots;
    bool must_let_go = is_overdue(symbolizer->current) && file_copy_is_needed(running, roots);
    size_t room_bytes = must_let_go ? room_for_copies(symbolizer, running) : 0;
    pthread_mutex_unlock(&symbolizer->lock);

    if (!must_let_go)
        return FILES_KEPT;
    return file_copy_replace(running, roots, symbolizer->context.errands, room_bytes) ? FILES_COPIED
                                                                                      : FILES_GONE;
}

/* Called with the lock held, which it lets go of meanwhile. */
static void run_round(struct symbolizer *symbolizer, struct subject *subject)
{
    struct fetcher *fetcher = symbolizer->fetcher;
    AUTO_ARRAY address_list addresses = subject->addresses;
    CLEANUP(code_wishes_deinit) struct code_wishes code = subject->code;
    struct lookup lookup = {
        subject->identity,    prepare_search(symbolizer, subject),
        &addresses,           &code,
        subject->was_sampled, fetcher ? fetcher_problem(fetcher, subject->outcome.lacking) : NULL};
    uint64_t demands = subject->demands;

    subject->addresses = (address_list){0};
    subject->code = (struct code_wishes){0};
    subject->was_sampled = false;
    subject->is_in_round = true;
    subject->pins++;
    symbolizer->current = subject;
    pthread_mutex_unlock(&symbolizer->lock);

    struct lookup_outcome outcome = lookup_run(&symbolizer->context, lookup);
    if (fetcher && outcome.lacking[0])
        fetcher_want(fetcher, outcome.lacking);

    pthread_mutex_lock(&symbolizer->lock);
    subject->pins--;
    subject->is_in_round = false;
    subject->released_ns = subject->fd >= 0 ? subject->released_ns : 0;
    subject->demands_met = demands;
    subject_rest(subject, outcome, clock_monotonic_ns());
    subject->awaits_download = fetcher && fetcher_is_fetching(fetcher, outcome.lacking);
    if (subject->awaits_download || outcome.was_cut_short) {
        array_each (address, &addresses)
            array_push(&subject->addresses, *address);
        address_list_tidy(&subject->addresses);
        add_wishes(subject, &code);
    }
    pthread_cond_broadcast(&symbolizer->did_work);
}

/* Called with the lock held, which it lets go of meanwhile. Returns when to call it again. */
static int64_t tend_downloads(struct symbolizer *symbolizer)
{
    if (!symbolizer->fetcher)
        return INT64_MAX;
    pthread_mutex_unlock(&symbolizer->lock);
    int64_t again_ns = fetcher_tend(symbolizer->fetcher);
    pthread_mutex_lock(&symbolizer->lock);

    map_each (entry, &symbolizer->agenda.by_hash) {
        struct subject *subject = entry->value;

        if (subject->awaits_download &&
            !fetcher_is_fetching(symbolizer->fetcher, subject->outcome.lacking)) {
            subject->awaits_download = false;
            subject->demands++;
        }
    }
    return again_ns;
}

static void *symbolizer_main(void *self)
{
    struct symbolizer *symbolizer = self;
    struct subject *subject;
    LOCK_SCOPE(&symbolizer->lock);

    while (!symbolizer->stopping) {
        copy_waiting_files(symbolizer, NULL);

        int64_t download_ns = tend_downloads(symbolizer);
        int64_t now_ns = clock_monotonic_ns();

        subject = agenda_next(&symbolizer->agenda, now_ns, &symbolizer->wake_ns);
        if (subject) {
            run_round(symbolizer, subject);
        } else if (!symbolizer->stopping) {
            symbolizer->wake_ns = MIN(symbolizer->wake_ns, download_ns);
            clock_wait_until(&symbolizer->has_work, &symbolizer->lock, symbolizer->wake_ns);
        }
    }
    while (clock_monotonic_ns() < symbolizer->context.give_up_ns &&
           (subject = agenda_next_waiting(&symbolizer->agenda)))
        run_round(symbolizer, subject);
    return NULL;
}

struct symbolizer *symbolizer_start(const struct symbolizer_options *options, struct store *store)
{
    AUTO_FREE char *cache_dir = memory_format("%s/debuginfod", options->state_dir);
    struct symbolizer *symbolizer = memory_new(struct symbolizer);

    *symbolizer = (struct symbolizer){
        .context = {.store = store,
                    .jobs = options->jobs,
                    .errands = errands_create(SEARCH_DEADLINE_NS),
                    .spawner = spawner_create(),
                    .give_up_ns = INT64_MAX,
                    .tend = tend_files,
                    .owner = symbolizer},
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .has_work = PTHREAD_COND_INITIALIZER,
        .did_work = PTHREAD_COND_INITIALIZER,
        .proc_fd = -1,
    };
    if (options->debuginfod_urls)
        symbolizer->fetcher =
            fetcher_create(&(struct fetcher_options){.spawner = symbolizer->context.spawner,
                                                     .servers = options->debuginfod_urls,
                                                     .cache_dir = cache_dir,
                                                     .cache_bytes = options->cache_bytes,
                                                     .jobs = options->jobs});
    symbolizer->thread = thread_start("profd-symbols", symbolizer_main, symbolizer);
    return symbolizer;
}

void symbolizer_set_debug_dirs(struct symbolizer *symbolizer, char *const *folders, size_t count)
{
    LOCK_SCOPE(&symbolizer->lock);

    array_each (folder, &symbolizer->debug_dirs)
        memory_free(*folder);
    array_deinit(&symbolizer->debug_dirs);
    for (size_t i = 0; i < count; i++)
        array_push(&symbolizer->debug_dirs, memory_copy_string(folders[i]));
}

void symbolizer_stop(struct symbolizer *symbolizer)
{
    pthread_mutex_lock(&symbolizer->lock);
    symbolizer->stopping = true;
    symbolizer->context.give_up_ns = clock_monotonic_ns() + LAST_ROUNDS_NS;
    pthread_cond_signal(&symbolizer->has_work);
    pthread_mutex_unlock(&symbolizer->lock);
    pthread_join(symbolizer->thread, NULL);

    if (symbolizer->fetcher)
        fetcher_destroy(symbolizer->fetcher);
    agenda_deinit(&symbolizer->agenda);
    spawner_destroy(symbolizer->context.spawner);
    errands_destroy(symbolizer->context.errands);
    symbolizer_set_debug_dirs(symbolizer, NULL, 0);
    file_close_at(&symbolizer->proc_fd);
    memory_free(symbolizer);
}

/* Identical copies share a subject. The one that runs now is the one most likely to be found. */
static void note_whereabouts(struct symbolizer *symbolizer, struct subject *subject,
                             const struct object *object, struct viewers viewers)
{
    if (symbolizer->proc_fd < 0) {
        symbolizer->proc_fd = file_duplicate(viewers.proc_fd);
        symbolizer->roots = file_root_mounts(viewers.proc_fd);
    }
    memcpy(subject->viewers, viewers.ids, MIN(viewers.count, VIEWER_COUNT) * sizeof *viewers.ids);
    if (strcmp(subject->path, object->path) != 0) {
        memory_free(subject->path);
        subject->path = memory_copy_string(object->path);
        subject->outcome.needs_files = true; /* this copy may not be stripped */
    }
    if (object->fd >= 0 && agenda_wants_files(&symbolizer->agenda, subject))
        agenda_hold(&symbolizer->agenda, subject, file_duplicate(object->fd),
                    open_root(symbolizer, subject));
}

void symbolizer_add(struct symbolizer *symbolizer, const struct object *object, uint64_t address,
                    struct viewers viewers, bool is_hot)
{
    int64_t now_ns = clock_monotonic_ns();
    LOCK_SCOPE(&symbolizer->lock);
    struct subject *subject =
        agenda_get(&symbolizer->agenda, object->identity, object->path, now_ns);

    /* What is dropped here is looked up when a query asks for it, if the file is still there. */
    if (!subject || subject->addresses.count > 2 * AGENDA_MAX_ADDRESSES)
        return;
    if (is_hot)
        array_push(&subject->code.addresses, address);
    note_whereabouts(symbolizer, subject, object, viewers);
    array_push(&subject->addresses, address);
    subject->was_sampled = true;
    subject->grown_ns = now_ns;
    if (subject_due_ns(subject) < symbolizer->wake_ns)
        pthread_cond_signal(&symbolizer->has_work);
}

bool symbolizer_holds(struct symbolizer *symbolizer, const struct object *object)
{
    LOCK_SCOPE(&symbolizer->lock);
    const struct subject *subject = agenda_find(&symbolizer->agenda, object->identity);

    return subject && (subject->fd >= 0 || subject->is_in_round);
}

void symbolizer_release(struct symbolizer *symbolizer, const struct object *object)
{
    LOCK_SCOPE(&symbolizer->lock);
    struct subject *subject = agenda_find(&symbolizer->agenda, object->identity);

    if (!subject)
        return;
    agenda_note_unused(&symbolizer->agenda, subject, clock_monotonic_ns());
    if (subject->released_ns)
        pthread_cond_signal(&symbolizer->has_work);
}

static bool is_served(const struct subject *subject, uint64_t ticket)
{
    /* The end of a download counts as a demand of its own. */
    return subject->demands_met >= ticket && !subject->awaits_download &&
           subject->demands_met == subject->demands;
}

void symbolizer_demand(struct symbolizer *symbolizer, struct demand *demands, size_t count,
                       int64_t deadline_ns)
{
    AUTO_FREE struct subject **subjects = memory_alloc(count, sizeof *subjects);
    AUTO_FREE uint64_t *tickets = memory_alloc(count, sizeof *tickets);
    int64_t now_ns = clock_monotonic_ns();
    LOCK_SCOPE(&symbolizer->lock);

    for (size_t i = 0; i < count; i++) {
        struct subject *subject =
            agenda_get(&symbolizer->agenda, demands[i].identity, demands[i].path, now_ns);

        if (!subject)
            continue;
        array_each (address, &demands[i].addresses) {
            if (subject->addresses.count < 8 * AGENDA_MAX_ADDRESSES)
                array_push(&subject->addresses, *address);
        }
        add_wishes(subject, &demands[i].code);
        subjects[i] = subject;
        tickets[i] = ++subject->demands;
        subject->pins++;
    }
    pthread_cond_signal(&symbolizer->has_work);

    for (size_t i = 0; i < count; i++) {
        if (!subjects[i])
            continue;
        while (!is_served(subjects[i], tickets[i]) &&
               clock_wait_until(&symbolizer->did_work, &symbolizer->lock, deadline_ns))
            continue;
        demands[i].met = is_served(subjects[i], tickets[i]) && !subjects[i]->outcome.was_cut_short;
        subjects[i]->pins--;
    }
}
