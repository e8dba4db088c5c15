#include "symbol/agenda.h"

#include <sys/param.h>
#include <xxhash.h>

#include "base/async_close.h"
#include "base/clock.h"
#include "base/file.h"

#define FIRST_ROUND_NS NS_PER_S
#define MIN_INTERVAL_NS (5 * NS_PER_S)
#define OLD_FILE_INTERVAL_NS (120 * NS_PER_S)
#define MAX_INTERVAL_NS (900 * NS_PER_S)
#define HOLD_NS (15 * NS_PER_S)
/* A round that costs more is not worth bringing forward for a file that can be opened again. */
#define CHEAP_ROUND_NS (100 * NS_PER_MS)

enum {
    REST_PER_WORK =
        4000, /* so one file's rounds take 0.025% of a CPU, until the longest interval */
    MAX_SUBJECTS = 4096,
    MAX_HELD = 256,
    /* A program that is being worked on is soon rebuilt, and takes its debug info with it. */
    EAGER_ROUNDS = 4,
    /* A program that is run again and again would have a round after each run. */
    REST_PER_EARLY_WORK = 500,
};

static void let_go(struct agenda *agenda, struct subject *subject)
{
    agenda->held -= subject->fd >= 0;
    async_close(file_take(&subject->fd));
    file_close_at(&subject->root_fd);
}

static void destroy_subject(struct agenda *agenda, struct subject *subject)
{
    let_go(agenda, subject);
    if (subject->search)
        search_destroy(subject->search);
    array_deinit(&subject->addresses);
    code_wishes_deinit(&subject->code);
    memory_free(subject->identity);
    memory_free(subject->path);
    memory_free(subject);
}

void agenda_deinit(struct agenda *agenda)
{
    map_each (entry, &agenda->by_hash)
        destroy_subject(agenda, entry->value);
    map_deinit(&agenda->by_hash);
}

static void forget_idle_subjects(struct agenda *agenda)
{
    struct map all = agenda->by_hash;

    agenda->by_hash = (struct map){0};
    map_each (entry, &all) {
        struct subject *subject = entry->value;

        if (subject->pins || subject->awaits_download || subject_due_ns(subject) != INT64_MAX)
            map_put(&agenda->by_hash, entry->key, subject);
        else
            destroy_subject(agenda, subject);
    }
    map_deinit(&all);
}

struct subject *agenda_find(const struct agenda *agenda, const char *identity)
{
    return map_get(&agenda->by_hash, XXH3_64bits(identity, strlen(identity)));
}

struct subject *agenda_get(struct agenda *agenda, const char *identity, const char *path,
                           int64_t now_ns)
{
    uint64_t key = XXH3_64bits(identity, strlen(identity));
    struct subject *subject = map_get(&agenda->by_hash, key);

    if (subject)
        return strcmp(subject->identity, identity) == 0 ? subject : NULL;
    if (agenda->by_hash.count >= MAX_SUBJECTS && now_ns >= agenda->forgotten_ns + NS_PER_S) {
        agenda->forgotten_ns = now_ns;
        forget_idle_subjects(agenda);
    }
    if (agenda->by_hash.count >= MAX_SUBJECTS)
        return NULL;

    subject = memory_new(struct subject);
    *subject = (struct subject){
        memory_copy_string(identity),         memory_copy_string(path),   .fd = -1, .root_fd = -1,
        .rested_ns = now_ns + FIRST_ROUND_NS, .outcome.needs_files = true};
    map_put(&agenda->by_hash, key, subject);
    return subject;
}

bool agenda_wants_files(const struct agenda *agenda, const struct subject *subject)
{
    return subject->fd < 0 && !subject->search &&
           (subject->outcome.needs_files || subject->outcome.wants_spare_code ||
            subject->code.addresses.count) &&
           agenda->held < MIN(MAX_HELD, file_descriptor_limit() / 8);
}

void agenda_hold(struct agenda *agenda, struct subject *subject, int fd, int root_fd)
{
    let_go(agenda, subject);
    subject->fd = fd;
    subject->root_fd = root_fd;
    /* Only the file's own mount is watched. */
    if (file_place_of(root_fd).mount != file_place_of(fd).mount)
        file_close_at(&subject->root_fd);
    agenda->held += fd >= 0;
}

void agenda_note_unused(struct agenda *agenda, struct subject *subject, int64_t now_ns)
{
    int64_t cost_ns = subject->outcome.cpu_ns * REST_PER_EARLY_WORK;

    if (subject->fd >= 0 && subject->outcome.can_be_reopened &&
        !file_place_of(subject->fd).is_deleted &&
        subject->paid_ns > now_ns + (EAGER_ROUNDS - 1) * cost_ns)
        let_go(agenda, subject);
    if (subject->fd >= 0)
        subject->paid_ns = MAX(subject->paid_ns, now_ns) + cost_ns;
    if (subject->fd >= 0 || subject->is_in_round)
        subject->released_ns = subject->released_ns ?: now_ns;
}

void agenda_release(struct agenda *agenda, struct subject *subject, struct search *search)
{
    agenda->held -= subject->fd >= 0;
    search->binary.fd = file_take(&subject->fd);
    search->root_fd = file_take(&subject->root_fd);
}

int64_t subject_due_ns(const struct subject *subject)
{
    if (subject->demands > subject->demands_met || subject->search ||
        (subject->released_ns && subject->fd >= 0) ||
        subject->addresses.count > AGENDA_MAX_ADDRESSES)
        return 0;
    if (!subject->addresses.count || subject->awaits_download)
        return INT64_MAX;
    return subject->fd >= 0 ? MIN(subject->rested_ns, subject->grown_ns + HOLD_NS)
                            : subject->rested_ns;
}

/* Less is at stake where the file is held for its code alone, and not for its debug info. */
static bool can_wait_unheld(const struct subject *subject, int64_t now_ns)
{
    bool is_dear = subject->outcome.cpu_ns > CHEAP_ROUND_NS;
    bool is_settled = subject->rounds >= EAGER_ROUNDS || subject->outcome.is_old;

    return subject_due_ns(subject) > 0 && now_ns < subject->rested_ns &&
           subject->outcome.can_be_reopened &&
           (subject->outcome.needs_files ? is_dear && is_settled : is_dear || is_settled);
}

struct subject *agenda_next(struct agenda *agenda, int64_t now_ns, int64_t *again_ns)
{
    struct subject *next = NULL;

    *again_ns = INT64_MAX;
    map_each (entry, &agenda->by_hash) {
        struct subject *subject = entry->value;

        if (subject->fd >= 0 && now_ns >= subject->grown_ns + HOLD_NS &&
            (subject->awaits_download || can_wait_unheld(subject, now_ns)))
            let_go(agenda, subject);

        /* Of those that queries wait for, the cheap ones go first. */
        int64_t due_ns = subject_due_ns(subject) ?: subject->outcome.cpu_ns / NS_PER_MS;
        if (due_ns < *again_ns) {
            *again_ns = due_ns;
            next = subject;
        }
    }
    return *again_ns <= now_ns ? next : NULL;
}

struct subject *agenda_next_waiting(struct agenda *agenda)
{
    struct subject *next = NULL;

    map_each (entry, &agenda->by_hash) {
        struct subject *subject = entry->value;

        if (subject->was_sampled && (!next || subject->fd >= 0))
            next = subject;
    }
    return next;
}

void subject_rest(struct subject *subject, struct lookup_outcome outcome, int64_t now_ns)
{
    int64_t least_ns = outcome.is_old ? OLD_FILE_INTERVAL_NS : MIN_INTERVAL_NS;

    outcome.cpu_ns = outcome.cpu_ns ?: subject->outcome.cpu_ns;
    subject->outcome = outcome;
    subject->rounds += outcome.cpu_ns > 0;
    subject->interval_ns =
        MAX(MAX(2 * subject->interval_ns, least_ns), outcome.cpu_ns * REST_PER_WORK);
    subject->interval_ns = MIN(subject->interval_ns, MAX_INTERVAL_NS);
    subject->rested_ns = now_ns + subject->interval_ns;
}
