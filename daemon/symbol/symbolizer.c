#include "symbol/symbolizer.h"

#include <fcntl.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/thread.h"
#include "symbol/agenda.h"
#include "symbol/fetcher.h"

#define SEARCH_DEADLINE_NS (3 * NS_PER_S)
#define LAST_ROUNDS_NS (3 * NS_PER_S)
#define DOWNLOAD_POLL_NS (50 * NS_PER_MS)

struct symbolizer {
    struct symbolizer_options options;
    pthread_t thread;

    /* The thread's own. */
    struct lookup_context context;
    struct fetcher *fetcher; /* NULL without debuginfod */

    pthread_mutex_t lock;
    pthread_cond_t has_work, did_work;
    struct agenda agenda;
    int proc_fd;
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
    struct search *search = search_create(subject->identity, subject->path);

    search->is_kernel = subject->is_kernel;
    agenda_release(&symbolizer->agenda, subject, search);
    if (search->root_fd < 0)
        search->root_fd = open_root(symbolizer, subject);
    if (symbolizer->fetcher)
        search->cache_fd = file_duplicate(fetcher_cache_fd(symbolizer->fetcher));
    for (size_t i = 0; i < symbolizer->options.debug_dir_count; i++)
        array_push(&search->debug_dirs, memory_copy_string(symbolizer->options.debug_dirs[i]));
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

/* Called with the lock held, which it lets go of meanwhile. */
static void run_round(struct symbolizer *symbolizer, struct subject *subject)
{
    struct fetcher *fetcher = symbolizer->fetcher;
    AUTO_ARRAY address_list addresses = subject->addresses;
    CLEANUP(code_wishes_deinit) struct code_wishes code = subject->code;
    struct lookup lookup = {prepare_search(symbolizer, subject), &addresses, &code,
                            subject->was_sampled,
                            fetcher ? fetcher_problem(fetcher, subject->outcome.lacking) : NULL};
    uint64_t demands = subject->demands;

    subject->addresses = (address_list){0};
    subject->code = (struct code_wishes){0};
    subject->was_sampled = false;
    subject->pins++;
    pthread_mutex_unlock(&symbolizer->lock);

    struct lookup_outcome outcome = lookup_run(&symbolizer->context, lookup);
    if (fetcher && outcome.lacking[0])
        fetcher_want(fetcher, outcome.lacking);

    pthread_mutex_lock(&symbolizer->lock);
    subject->pins--;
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

/* Called with the lock held, which it lets go of meanwhile. Returns whether a download is under
 * way. */
static bool tend_downloads(struct symbolizer *symbolizer)
{
    if (!symbolizer->fetcher)
        return false;
    pthread_mutex_unlock(&symbolizer->lock);
    bool busy = fetcher_tend(symbolizer->fetcher);
    pthread_mutex_lock(&symbolizer->lock);

    map_each (entry, &symbolizer->agenda.by_hash) {
        struct subject *subject = entry->value;

        if (subject->awaits_download &&
            !fetcher_is_fetching(symbolizer->fetcher, subject->outcome.lacking)) {
            subject->awaits_download = false;
            subject->demands++;
        }
    }
    return busy;
}

static void *symbolizer_main(void *self)
{
    struct symbolizer *symbolizer = self;
    struct subject *subject;
    LOCK_SCOPE(&symbolizer->lock);

    while (!symbolizer->stopping) {
        bool downloading = tend_downloads(symbolizer);
        int64_t now_ns = clock_monotonic_ns();

        subject = agenda_next(&symbolizer->agenda, now_ns, &symbolizer->wake_ns);
        if (subject) {
            run_round(symbolizer, subject);
        } else if (!symbolizer->stopping) {
            if (downloading)
                symbolizer->wake_ns = MIN(symbolizer->wake_ns, now_ns + DOWNLOAD_POLL_NS);
            clock_wait_until(&symbolizer->has_work, &symbolizer->lock, symbolizer->wake_ns);
        }
    }
    while (clock_monotonic_ns() < symbolizer->context.give_up_ns &&
           (subject = agenda_next_waiting(&symbolizer->agenda)))
        run_round(symbolizer, subject);
    return NULL;
}

struct error *symbolizer_start(const struct symbolizer_options *options, struct store *store,
                               struct symbolizer **started)
{
    AUTO_FREE char *cache_dir = memory_format("%s/debuginfod", options->state_dir);
    struct spawner *spawner = spawner_create();
    struct fetcher *fetcher = NULL;
    struct error *error =
        options->debuginfod_urls
            ? fetcher_create(spawner, options->debuginfod_urls, cache_dir, &fetcher)
            : NULL;

    if (error) {
        spawner_destroy(spawner);
        return error;
    }

    struct symbolizer *symbolizer = memory_new(struct symbolizer);
    *symbolizer = (struct symbolizer){
        .options = *options,
        .context = {store, store_reader_open(store), errands_create(SEARCH_DEADLINE_NS), spawner,
                    INT64_MAX},
        .fetcher = fetcher,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .has_work = PTHREAD_COND_INITIALIZER,
        .did_work = PTHREAD_COND_INITIALIZER,
        .proc_fd = -1,
    };
    symbolizer->thread = thread_start("profd-symbols", symbolizer_main, symbolizer);
    *started = symbolizer;
    return NULL;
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
    store_reader_close(symbolizer->context.reader);
    file_close_at(&symbolizer->proc_fd);
    free(symbolizer);
}

/* Identical copies share a subject. The one that runs now is the one most likely to be found. */
static void note_whereabouts(struct symbolizer *symbolizer, struct subject *subject,
                             const struct object *object, struct viewers viewers)
{
    if (symbolizer->proc_fd < 0)
        symbolizer->proc_fd = file_duplicate(viewers.proc_fd);
    memcpy(subject->viewers, viewers.ids, MIN(viewers.count, VIEWER_COUNT) * sizeof *viewers.ids);
    if (strcmp(subject->path, object->path) != 0) {
        free(subject->path);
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
