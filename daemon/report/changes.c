#include "report/changes.h"

#include <math.h>
#include <sys/param.h>

#include "profile/cut.h"
#include "report/rates.h"
#include "report/shifts.h"

/* That anything is found in unchanged work, for each of CPU time and waits. */
#define FALSE_ALARM_PROBABILITY 0.015
#define LEAST_CHANGE_NS (0.25 * NS_PER_S)
#define NOTABLY_FOLDED 0.02
#define EXPLAINS_AS_MUCH 0.97

enum {
    LEAST_SAMPLES = 5,
    MAX_TRACKS = 8192
};

/* One function's time with what it calls, or one kind of wait, in one command. */
struct track {
    struct track_key {
        uint32_t comm, cause, function;
    } key;
    uint32_t depth;
    struct amount amount;
    const struct row *counted_for;
};

struct tracker {
    const struct answer *answer;
    struct table tracks;
    bool *leaves_only; /* by comm: its stacks are folded, so only self time can be compared */
    float *weights;    /* by track and slice; NULL until the tracks are chosen */
};

static void tracker_deinit(struct tracker *tracker)
{
    table_clear(&tracker->tracks);
    free(tracker->leaves_only);
    free(tracker->weights);
}

static bool *find_folded_commands(const struct answer *answer)
{
    const struct dictionary *dictionary = &answer->dictionary;
    uint32_t count = pool_count(&dictionary->strings);
    AUTO_FREE uint8_t *cut_of = cut_of_stacks(dictionary);
    AUTO_FREE double *excess = memory_alloc(count, sizeof *excess);
    bool *is_folded = memory_alloc(count, sizeof(bool));

    profile_each (row, &answer->profile)
        excess[dictionary_labels(dictionary, row->key.labels)->of[LABEL_COMM]] +=
            (double)row->amount.weight * ((cut_of[row->key.stack] == CUT_FOLDED) - NOTABLY_FOLDED);
    for (uint32_t comm = 0; comm < count; comm++)
        is_folded[comm] = excess[comm] > 0;
    return is_folded;
}

static void credit(struct tracker *tracker, struct track_key key, uint32_t depth,
                   const struct row *row, size_t slice)
{
    struct track *track = tracker->weights ? table_find(&tracker->tracks, &key)
                                           : table_ensure(&tracker->tracks, &key);

    if (!track || track->counted_for == row)
        return;
    track->counted_for = row;
    if (tracker->weights) {
        size_t index = (size_t)(track - (struct track *)tracker->tracks.records);

        tracker->weights[index * tracker->answer->slices.count + slice] +=
            (float)row->amount.weight;
    } else {
        amount_add(&track->amount, row->amount);
        track->depth = MAX(track->depth, depth);
    }
}

uint32_t changes_wait_name(const struct dictionary *dictionary, uint32_t labels)
{
    const uint32_t *label = dictionary_labels(dictionary, labels)->of;

    return label[LABEL_SYSCALL] ?: label[LABEL_WCHAN];
}

/* The kernel's functions explain nothing to a program's author, unless there are no others. The
 * track with no function is the command's whole time. */
static void credit_row(struct tracker *tracker, const struct row *row, size_t slice)
{
    const struct dictionary *dictionary = &tracker->answer->dictionary;
    const uint32_t *label = dictionary_labels(dictionary, row->key.labels)->of;
    struct track_key key = {label[LABEL_COMM], label[LABEL_CAUSE]};
    uint32_t leaf = row->key.stack, depth = 0;

    if (tracker->answer->kind == PROFILE_WALL) {
        key.function = changes_wait_name(dictionary, row->key.labels);
        if (key.cause != CAUSE_CPU && key.cause != CAUSE_IDLE)
            credit(tracker, key, 0, row, slice);
        return;
    }
    credit(tracker, key, 0, row, slice);
    while (!tracker->leaves_only[key.comm] && dictionary_leaf_kind(dictionary, leaf) == CODE_KERNEL)
        leaf = dictionary_stack(dictionary, leaf)->caller;
    if (!leaf || dictionary_leaf_kind(dictionary, leaf) == CODE_CUT)
        leaf = row->key.stack;
    for (uint32_t id = leaf; id; id = dictionary_stack(dictionary, id)->caller)
        depth++;
    for (uint32_t id = leaf; id && dictionary_leaf_kind(dictionary, id) != CODE_CUT;
         id = tracker->leaves_only[key.comm] ? 0 : dictionary_stack(dictionary, id)->caller) {
        key.function = dictionary_leaf(dictionary, id)->name;
        credit(tracker, key, depth--, row, slice);
    }
}

static int heaviest_first(const void *left, const void *right, void *unused)
{
    const struct track *a = left, *b = right;

    return COMPARE(b->amount.samples, a->amount.samples) ?: memcmp(&a->key, &b->key, sizeof a->key);
}

static void lay_tracks(struct tracker *tracker)
{
    const struct answer *answer = tracker->answer;
    uint32_t count = 0;

    profile_each (row, &answer->profile)
        credit_row(tracker, row, 0);
    table_sort(&tracker->tracks, heaviest_first, NULL);
    while (count < MIN(tracker->tracks.count, MAX_TRACKS) &&
           ((struct track *)table_at(&tracker->tracks, count))->amount.samples >= LEAST_SAMPLES)
        count++;
    tracker->tracks.count = count;

    tracker->weights = memory_alloc(count * answer->slices.count, sizeof *tracker->weights);
    for (size_t i = 0; i < answer->slices.count; i++) {
        profile_each (row, &answer->slices.at[i].profile)
            credit_row(tracker, row, i);
    }
}

static void add_changes(const struct tracker *tracker, const struct track *track,
                        const shift_list *shifts, change_list *changes)
{
    const struct answer *answer = tracker->answer;

    array_each (shift, shifts) {
        struct span span = {answer->slices.at[shift->first].span.since_ms,
                            answer->slices.at[shift->end - 1].span.until_ms};
        double change_ns = fabs(shift->rate - shift->usual_rate) *
                           (double)((span.until_ms - span.since_ms) * NS_PER_MS);

        if (change_ns >= LEAST_CHANGE_NS)
            array_push(changes, (struct change){answer, track->key.comm, track->key.cause,
                                                track->key.function, 0, track->depth, span,
                                                shift->rate, shift->usual_rate, shift->surprise});
    }
}

void changes_find(const struct answer *answer, int64_t since_ms, change_list *changes)
{
    CLEANUP(tracker_deinit)
    struct tracker tracker = {answer, TABLE_BY_KEY(struct track), find_folded_commands(answer)};
    size_t count = answer->slices.count;
    AUTO_FREE double *times_ns = memory_alloc(count, sizeof(double));
    AUTO_FREE double *grains = memory_alloc(count, sizeof(double));
    AUTO_ARRAY shift_list shifts = {0};

    lay_tracks(&tracker);

    struct shift_search search = {
        count, times_ns, grains, array_rank(&answer->slices, span.until_ms, since_ms),
        rates_threshold(tracker.tracks.count * shifts_tried(count), FALSE_ALARM_PROBABILITY)};
    for (uint32_t id = 0; id < tracker.tracks.count; id++, shifts.count = 0) {
        const struct track *track = table_at(&tracker.tracks, id);

        for (size_t i = 0; i < count; i++) {
            times_ns[i] = (double)answer->slices.at[i].recorded_ns;
            grains[i] = rates_grain(answer, track->amount);
        }
        shifts_find(&search, tracker.weights + id * count, &shifts);
        add_changes(&tracker, track, &shifts, changes);
    }
}

static bool rises(const struct change *change)
{
    return change->rate > change->usual_rate;
}

static double length_of(struct span span)
{
    return (double)(span.until_ms - span.since_ms);
}

/* Whether `other` is only another face of `kept`. */
static bool explains(const struct change *kept, const struct change *other)
{
    struct span a = kept->span, b = other->span;
    double shared =
        length_of((struct span){MAX(a.since_ms, b.since_ms), MIN(a.until_ms, b.until_ms)});
    double either = length_of(a) + length_of(b) - shared;

    if (strcmp(dictionary_string(&kept->answer->dictionary, kept->comm),
               dictionary_string(&other->answer->dictionary, other->comm)) != 0)
        return false;
    if (rises(kept) && !rises(other))
        return 2 * shared >= length_of(b);
    return kept->cause == other->cause && 3 * shared >= either;
}

static int rises_and_surprises_first(const void *left, const void *right)
{
    const struct change *a = left, *b = right;

    return COMPARE(rises(b), rises(a)) ?: COMPARE(b->surprise, a->surprise) ?: COMPARE(a->depth, b->depth);
}

static int rises_and_largest_first(const void *left, const void *right)
{
    const struct change *a = left, *b = right;

    return COMPARE(rises(b), rises(a))
               ?: COMPARE(fabs(b->rate - b->usual_rate) * length_of(b->span),
                          fabs(a->rate - a->usual_rate) * length_of(a->span));
}

/* A caller is less surprising, because it has other work too, and a callee because it has only part
 * of this. Of those that are about equal, the innermost says most. */
static void sharpen(struct change *kept, const struct change *other)
{
    if (other->cause != kept->cause || rises(other) != rises(kept) || other->depth <= kept->depth ||
        other->surprise < EXPLAINS_AS_MUCH * kept->surprise)
        return;

    struct change sharper = *other;
    sharper.under = kept->function;
    sharper.surprise = kept->surprise;
    *kept = sharper;
}

void changes_condense(change_list *changes)
{
    size_t count = 0;

    array_sort(changes, rises_and_surprises_first);
    array_each (change, changes) {
        struct change *kept = changes->at;

        while (kept < changes->at + count && !explains(kept, change))
            kept++;
        if (kept < changes->at + count)
            sharpen(kept, change);
        else
            changes->at[count++] = *change;
    }
    changes->count = count;
    array_sort(changes, rises_and_largest_first);
}
