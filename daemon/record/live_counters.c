#include "record/live_counters.h"

#include <math.h>

#include "base/buffer.h"
#include "base/hash.h"
#include "base/map.h"
#include "base/thread.h"

#define HALF_LIFE_NS (300 * NS_PER_S)
#define RANKING_INTERVAL_NS NS_PER_S
#define COUNTED_WAIT_NS (2 * NS_PER_MS) /* less than the shortest time between scans */

/* A name takes another's series only if it is heavier by both of these. Near equals then do not
 * swap again and again, and a flood of brief names makes no new series. */
#define HOLDER_FACTOR 1.25
#define HOLDER_LEAD_NS (100.0 * NS_PER_MS)

/* Of the names without a series, the heaviest are watched, and some more between rankings. */
enum {
    KEPT_CANDIDATES = 512,
    MAX_CANDIDATES = 2048
};

struct contender {
    struct series_total total;
    double weight_ns; /* fades with time */
    bool has_series;
};

/* Gives series to the heaviest commands, or containers. */
struct ranking {
    struct series_total other;
    ARRAY(struct contender *) contenders;
    struct map by_hash;
    size_t series;
    int64_t ranked_ns;
};

struct live_counters {
    pthread_mutex_t lock;
    size_t max_series;
    struct totals totals; /* without its lists */
    struct ranking runners[GROUPINGS], waiters[GROUPINGS];
    struct buffer container;
};

struct live_counters *live_counters_create(size_t max_series)
{
    struct live_counters *live_counters = memory_new(struct live_counters);

    *live_counters =
        (struct live_counters){.lock = PTHREAD_MUTEX_INITIALIZER, .max_series = max_series};
    return live_counters;
}

static void contender_destroy(struct contender *contender)
{
    memory_free(contender->total.name);
    memory_free(contender);
}

static void ranking_deinit(struct ranking *ranking)
{
    array_each (contender, &ranking->contenders)
        contender_destroy(*contender);
    array_deinit(&ranking->contenders);
    map_deinit(&ranking->by_hash);
}

void live_counters_destroy(struct live_counters *live_counters)
{
    for (enum grouping by = 0; by < GROUPINGS; by++) {
        ranking_deinit(&live_counters->runners[by]);
        ranking_deinit(&live_counters->waiters[by]);
    }
    buffer_deinit(&live_counters->container);
    memory_free(live_counters);
}

static double claim_of(const struct contender *contender)
{
    return contender->has_series ? contender->weight_ns * HOLDER_FACTOR + HOLDER_LEAD_NS
                                 : contender->weight_ns;
}

static int strongest_claim_first(const void *left, const void *right)
{
    return COMPARE(claim_of(*(struct contender *const *)right),
                   claim_of(*(struct contender *const *)left));
}

/* A series that ends is forgotten. If its name earns another, that starts from 0. */
static void rank(struct ranking *ranking, size_t max_series)
{
    array_sort(&ranking->contenders, strongest_claim_first);
    ranking->series = 0;
    array_each (entry, &ranking->contenders) {
        struct contender *contender = *entry;

        contender->has_series = ranking->series < max_series;
        ranking->series += contender->has_series;
        if (!contender->has_series) {
            contender->total.user_ns = contender->total.kernel_ns = 0;
            memset(contender->total.waited_ns, 0, sizeof contender->total.waited_ns);
        }
    }
    while (ranking->contenders.count > max_series + KEPT_CANDIDATES) {
        struct contender *lightest = ranking->contenders.at[--ranking->contenders.count];

        contender_destroy(map_remove(&ranking->by_hash, hash_text(lightest->total.name, 0)));
    }
}

static void rank_if_due(struct ranking *ranking, size_t max_series, int64_t now_ns)
{
    if (now_ns < ranking->ranked_ns + RANKING_INTERVAL_NS)
        return;

    double fading = exp2((double)(ranking->ranked_ns - now_ns) / HALF_LIFE_NS);
    array_each (contender, &ranking->contenders)
        (*contender)->weight_ns *= fading;
    ranking->ranked_ns = now_ns;
    if (ranking->contenders.count > ranking->series)
        rank(ranking, max_series);
}

static struct contender *add_contender(struct ranking *ranking, size_t max_series, const char *name)
{
    struct contender *contender = memory_new(struct contender);

    if (ranking->contenders.count >= max_series + MAX_CANDIDATES)
        rank(ranking, max_series);
    contender->total.name = memory_copy_string(name);
    contender->has_series = ranking->series < max_series;
    ranking->series += contender->has_series;
    array_push(&ranking->contenders, contender);
    map_put(&ranking->by_hash, hash_text(name, 0), contender);
    return contender;
}

/* Adds to the name's weight, and gives the series that its time belongs to. */
static struct series_total *weigh(struct ranking *ranking, size_t max_series, const char *name,
                                  uint64_t weight_ns, int64_t now_ns)
{
    rank_if_due(ranking, max_series, now_ns);

    struct contender *contender = map_get(&ranking->by_hash, hash_text(name, 0));
    /* Prometheus takes an empty label for no label at all. */
    if (!contender && weight_ns && *name && strcmp(name, OTHER_SERIES) != 0)
        contender = add_contender(ranking, max_series, name);
    if (contender)
        contender->weight_ns += (double)weight_ns;
    return contender && contender->has_series ? &contender->total : &ranking->other;
}

struct counted_who live_counters_who(const struct dictionary *dictionary, uint32_t labels)
{
    const uint32_t *label = dictionary_labels(dictionary, labels)->of;
    struct counted_who who = {dictionary_string(dictionary, label[LABEL_COMM])};

    for (size_t i = 0; label[LABEL_CONTAINER] && i < CONTAINER_NAMES; i++)
        who.container[i] = dictionary_string(dictionary, label[LABEL_CONTAINER + i]);
    return who;
}

/* NULL if that grouping leaves it out. */
static const char *name_by(struct live_counters *live_counters, const struct counted_who *who,
                           enum grouping by)
{
    struct buffer *name = &live_counters->container;

    if (by == BY_COMMAND || !who->container[0])
        return by == BY_COMMAND ? who->comm : NULL;
    name->count = 0;
    for (size_t i = 0; i < CONTAINER_NAMES; i++) {
        buffer_put(name, who->container[i], strlen(who->container[i]));
        buffer_put(name, NAME_END, 1);
    }
    return buffer_string(name);
}

void live_counters_add(struct live_counters *live_counters, const struct counted_sample *sample)
{
    LOCK_SCOPE(&live_counters->lock);
    const char *name;

    for (enum grouping by = 0; by < GROUPINGS && (name = name_by(live_counters, &sample->who, by));
         by++) {
        struct series_total *series = weigh(&live_counters->runners[by], live_counters->max_series,
                                            name, sample->weight_ns, sample->time_ns);

        *(sample->in_kernel ? &series->kernel_ns : &series->user_ns) += sample->weight_ns;
    }
    *(sample->in_kernel ? &live_counters->totals.all.kernel_ns
                        : &live_counters->totals.all.user_ns) += sample->weight_ns;
    live_counters->totals.samples++;
    live_counters->totals.by_cut[sample->cut]++;
}

void live_counters_add_wait(struct live_counters *live_counters, struct counted_who who,
                            enum cause cause, uint64_t waited_ns, int64_t now_ns)
{
    if (cause == CAUSE_CPU)
        return;

    LOCK_SCOPE(&live_counters->lock);
    bool counts = cause != CAUSE_IDLE && waited_ns >= COUNTED_WAIT_NS;
    const char *name;

    for (enum grouping by = 0; by < GROUPINGS && (name = name_by(live_counters, &who, by)); by++)
        weigh(&live_counters->waiters[by], live_counters->max_series, name, counts ? waited_ns : 0,
              now_ns)
            ->waited_ns[cause] += waited_ns;
    live_counters->totals.all.waited_ns[cause] += waited_ns;
}

void live_counters_set_counters(struct live_counters *live_counters,
                                const uint64_t values[COUNTER_COUNT])
{
    LOCK_SCOPE(&live_counters->lock);

    memcpy(live_counters->totals.counters, values, sizeof live_counters->totals.counters);
}

void live_counters_set_max_commands(struct live_counters *live_counters, size_t max_series)
{
    LOCK_SCOPE(&live_counters->lock);

    live_counters->max_series = max_series;
    for (enum grouping by = 0; by < GROUPINGS; by++) {
        rank(&live_counters->runners[by], max_series);
        rank(&live_counters->waiters[by], max_series);
    }
}

static void add_copy(series_totals *list, struct series_total total)
{
    total.name = memory_copy_string(total.name ?: OTHER_SERIES);
    array_push(list, total);
}

static void list_series(const struct ranking *ranking, series_totals *list)
{
    add_copy(list, ranking->other);
    array_each (contender, &ranking->contenders) {
        if ((*contender)->has_series)
            add_copy(list, (*contender)->total);
    }
}

void live_counters_read(struct live_counters *live_counters, struct totals *totals)
{
    LOCK_SCOPE(&live_counters->lock);

    *totals = live_counters->totals;
    for (enum grouping by = 0; by < GROUPINGS; by++) {
        list_series(&live_counters->runners[by], &totals->runners[by]);
        list_series(&live_counters->waiters[by], &totals->waiters[by]);
    }
}

static void list_deinit(series_totals *list)
{
    array_each (total, list)
        memory_free(total->name);
    array_deinit(list);
}

void totals_deinit(struct totals *totals)
{
    for (enum grouping by = 0; by < GROUPINGS; by++) {
        list_deinit(&totals->runners[by]);
        list_deinit(&totals->waiters[by]);
    }
}
