#include "report/changes.h"

#include <math.h>
#include <sys/param.h>

#include "report/rates.h"

/* That anything is found in unchanged work, for each sort of track. */
#define FALSE_ALARM_PROBABILITY 0.01
#define LEAST_CHANGE_NS (0.2 * NS_PER_S)
#define EXPLAINS_AS_MUCH 0.97

static double length_of(struct span span)
{
    return (double)(span.until_ms - span.since_ms);
}

static double rise_of(const struct shift *shift, enum profile_kind kind)
{
    return shift->own.weights[kind] / shift->own.time_ns -
           shift->usual.weights[kind] / shift->usual.time_ns;
}

/* One of a system call goes by whichever kind of time moved more. */
static struct change describe(const struct tracks *tracks, const struct track *track,
                              const struct shift *shift)
{
    double sign = shift_rises(shift) ? 1 : -1;
    enum profile_kind kind =
        sign * rise_of(shift, PROFILE_WALL) > sign * rise_of(shift, PROFILE_CPU) ? PROFILE_WALL
                                                                                 : PROFILE_CPU;

    return (struct change){
        track,
        *shift,
        .kind = kind,
        .cause = kind == PROFILE_WALL ? track->main_wait : CAUSE_CPU,
        .span = {tracks_step(tracks, shift->first)->span.since_ms,
                 tracks_step(tracks, shift->end - 1)->span.until_ms},
        .rate = shift->own.weights[kind] / shift->own.time_ns,
        .usual_rate = shift->usual.weights[kind] / shift->usual.time_ns,
    };
}

/* What depends on callers seems to fall wherever a roll-up has folded them away. */
static bool may_be_folding(const struct tracks *tracks, const struct change *change)
{
    struct track_key key = change->track->key;
    double hidden = tracks_folded_rate(tracks, PROFILE_CPU, key.comm);

    if (key.sort == TRACK_CALL)
        hidden += tracks_folded_rate(tracks, PROFILE_WALL, key.comm);
    else if (key.sort != TRACK_TOTAL || !key.function)
        return false;
    return fabs(change->rate - change->usual_rate) <= 2 * hidden;
}

static bool is_notable(const struct tracks *tracks, const struct change *change)
{
    double rise = rise_of(&change->shift, PROFILE_CPU) + rise_of(&change->shift, PROFILE_WALL);

    return fabs(rise) * change->shift.own.time_ns >= LEAST_CHANGE_NS &&
           !may_be_folding(tracks, change);
}

static void find_all(const struct tracks *tracks, int64_t since_ms, change_list *changes)
{
    struct shift_search search = {tracks->steps.count};
    AUTO_FREE struct seen *steps = memory_alloc(search.count, sizeof *steps);
    AUTO_ARRAY shift_list shifts = {0};
    double tests[TRACK_SORTS] = {0}, thresholds[TRACK_SORTS];

    while (search.first_of_window < search.count &&
           tracks_step(tracks, search.first_of_window)->span.until_ms <= since_ms)
        search.first_of_window++;
    for (uint32_t id = 0; id < tracks->table.count; id++)
        tests[((const struct track *)table_at(&tracks->table, id))->key.sort] +=
            shifts_tried(search.count);
    for (int sort = 0; sort < TRACK_SORTS; sort++)
        thresholds[sort] = rates_threshold(tests[sort], FALSE_ALARM_PROBABILITY);

    for (uint32_t id = 0; id < tracks->table.count; id++) {
        const struct track *track = table_at(&tracks->table, id);

        search.threshold = thresholds[track->key.sort];
        tracks_read(tracks, track, steps);
        shifts_find(&search, steps, &shifts);
        array_each (shift, &shifts) {
            struct change change = describe(tracks, track, shift);

            if (is_notable(tracks, &change))
                array_push(changes, change);
        }
    }
}

static bool rises(const struct change *change)
{
    return shift_rises(&change->shift);
}

/* Whether `other`, whose track has those steps, is only another face of `kept`. */
static bool explains(const struct change *kept, const struct change *other,
                     const struct seen *steps, size_t count)
{
    struct span a = kept->span, b = other->span;
    struct span shared = {MAX(a.since_ms, b.since_ms), MIN(a.until_ms, b.until_ms)};

    if (kept->track->key.comm != other->track->key.comm)
        return false;
    if (rises(kept) != rises(other))
        return kept->shift.is_news && 2 * length_of(shared) >= length_of(b);
    return kept->cause == other->cause &&
           !shift_stands_apart(&other->shift, steps, count, &kept->shift);
}

/* A caller is less surprising, because it has other work too, and a callee because it has only part
 * of this. Of those that are about equal, the innermost says most. They are compared in one
 * stretch, because a few samples at an edge can make it twice as long. */
static void sharpen(struct change *kept, const struct change *other, const struct seen *steps)
{
    double surprise =
        fmax(other->shift.surprise, shift_surprise_in(&other->shift, steps, &kept->shift));
    struct change sharper = *other;

    if (other->cause != kept->cause || rises(other) != rises(kept) ||
        other->track->depth <= kept->track->depth ||
        surprise < EXPLAINS_AS_MUCH * kept->shift.surprise)
        return;
    if (kept->track->key.sort == TRACK_TOTAL)
        sharper.under = kept->track->key.function;
    sharper.shift = kept->shift;
    *kept = sharper;
}

static int rises_and_surprises_first(const void *left, const void *right)
{
    const struct change *a = *(const struct change *const *)left;
    const struct change *b = *(const struct change *const *)right;

    return COMPARE(rises(b), rises(a)) ?: COMPARE(b->shift.surprise, a->shift.surprise)
           ?: COMPARE(a->track->depth, b->track->depth);
}

/* Leaves out the track's other incidents, beside which this one would look ordinary. A track's
 * changes are neighbours in `found`. */
static void read_alone(const struct tracks *tracks, const change_list *found,
                       const struct change *change, struct seen *steps)
{
    const struct change *other = change;

    tracks_read(tracks, change->track, steps);
    while (other > found->at && other[-1].track == change->track)
        other--;
    for (; other < found->at + found->count && other->track == change->track; other++) {
        struct shift a = change->shift, b = other->shift;

        if (rises(other) == rises(change) && (b.end <= a.first || a.end <= b.first))
            memset(steps + b.first, 0, (b.end - b.first) * sizeof *steps);
    }
}

static void condense(const struct tracks *tracks, const change_list *found, change_list *changes)
{
    AUTO_FREE struct seen *steps = memory_alloc(tracks->steps.count, sizeof *steps);
    AUTO_ARRAY ARRAY(const struct change *) order = {0};

    array_each (change, found)
        array_push(&order, change);
    array_sort(&order, rises_and_surprises_first);
    array_each (next, &order) {
        size_t i = 0;

        read_alone(tracks, found, *next, steps);
        while (i < changes->count && !explains(&changes->at[i], *next, steps, tracks->steps.count))
            i++;
        if (i < changes->count)
            sharpen(&changes->at[i], *next, steps);
        else
            array_push(changes, **next);
    }
}

/* Until now it was needed, to explain its faint echoes in small functions. */
static void drop_old_news(change_list *changes)
{
    size_t count = 0;

    array_each (change, changes) {
        if (change->shift.is_news)
            changes->at[count++] = *change;
    }
    changes->count = count;
}

/* A wait for somebody else is more often a symptom than a cause, and a chosen one is neither. */
static double gravity_of(const struct change *change)
{
    static const double by_cause[CAUSE_COUNT] = {
        [CAUSE_CPU] = 1,       [CAUSE_DISK] = 1,       [CAUSE_MEMORY] = 1, [CAUSE_LOCK] = 1,
        [CAUSE_NETWORK] = 0.1, [CAUSE_RUNQUEUE] = 0.1, [CAUSE_PIPE] = 0.1, [CAUSE_OTHER] = 0.1,
        [CAUSE_CHILD] = 0.001, [CAUSE_SLEEP] = 0.001,
    };

    return (change->cause < CAUSE_COUNT ? by_cause[change->cause] : 1) *
           fabs(change->rate - change->usual_rate) * length_of(change->span);
}

static int rises_and_gravest_first(const void *left, const void *right)
{
    const struct change *a = left, *b = right;

    return COMPARE(rises(b), rises(a)) ?: COMPARE(gravity_of(b), gravity_of(a));
}

void changes_find(const struct tracks *tracks, int64_t since_ms, change_list *changes)
{
    AUTO_ARRAY change_list found = {0};

    find_all(tracks, since_ms, &found);
    condense(tracks, &found, changes);
    drop_old_news(changes);
    array_sort(changes, rises_and_gravest_first);
}
