#include "report/tracks.h"

#include <math.h>
#include <sys/param.h>

#include "profile/cut.h"
#include "report/own_code.h"
#include "report/rates.h"

enum {
    KINDS = PROFILE_WALL + 1,
    LEAST_SAMPLES = 4,
    MAX_TRACKS = 8192
};

struct folding {
    uint32_t key; /* the command */
    double rate;
};

/* One row, on its way to each of the tracks that it counts towards. */
struct visit {
    struct tracks *tracks;
    enum profile_kind kind;
    const struct row *row;
    void (*arrive)(struct visit *visit, struct track_key key, uint32_t depth);
    size_t step;
    const struct track *wanted;
    bool has_found;
};

static uint32_t name_of(struct tracks *tracks, enum profile_kind kind, uint32_t string)
{
    struct track_source *source = &tracks->sources[kind];

    if (string && !source->name_of[string])
        source->name_of[string] = pool_intern_string(
            &tracks->names, dictionary_string(&source->answer->dictionary, string));
    return source->name_of[string];
}

static uint32_t caller_of(const struct visit *visit, uint32_t syscall)
{
    struct track_source *source = &visit->tracks->sources[visit->kind];
    const struct dictionary *dictionary = &source->answer->dictionary;
    uint32_t stack = visit->row->key.stack, *known = &source->caller_of[stack];

    if (!*known) {
        stack = own_code_of(dictionary, stack, dictionary_string(dictionary, syscall));
        *known = name_of(visit->tracks, visit->kind, dictionary_leaf(dictionary, stack)->name) + 1;
    }
    return *known - 1;
}

/* The kernel's functions explain nothing to a program's author, unless there are no others. */
static void visit_functions(struct visit *visit, uint32_t comm)
{
    struct tracks *tracks = visit->tracks;
    const struct dictionary *dictionary = &tracks->sources[PROFILE_CPU].answer->dictionary;
    struct track_key key = {TRACK_TOTAL, CAUSE_CPU, comm};
    uint32_t stack = visit->row->key.stack, leaf = stack, depth = 0;

    visit->arrive(visit, key, 0);
    while (dictionary_leaf_kind(dictionary, leaf) == CODE_KERNEL)
        leaf = dictionary_stack(dictionary, leaf)->caller;
    if (!leaf || dictionary_leaf_kind(dictionary, leaf) == CODE_CUT)
        leaf = stack;
    for (uint32_t id = leaf; id; id = dictionary_stack(dictionary, id)->caller)
        depth++;
    for (uint32_t id = leaf; id && dictionary_leaf_kind(dictionary, id) != CODE_CUT;
         id = dictionary_stack(dictionary, id)->caller) {
        key.function = name_of(tracks, PROFILE_CPU, dictionary_leaf(dictionary, id)->name);
        visit->arrive(visit, key, depth--);
    }
    if (tracks_folded_rate(tracks, PROFILE_CPU, comm) > 0) {
        key.sort = TRACK_SELF;
        key.function = name_of(tracks, PROFILE_CPU, dictionary_leaf(dictionary, stack)->name);
        visit->arrive(visit, key, 1);
    }
}

static void visit_tracks(struct visit *visit)
{
    struct tracks *tracks = visit->tracks;
    const struct dictionary *dictionary = &tracks->sources[visit->kind].answer->dictionary;
    const uint32_t *label = dictionary_labels(dictionary, visit->row->key.labels)->of;
    uint32_t comm = name_of(tracks, visit->kind, label[LABEL_COMM]), cause = label[LABEL_CAUSE];
    uint32_t call = name_of(tracks, visit->kind, label[LABEL_SYSCALL] ?: label[LABEL_WCHAN]);

    if (visit->kind == PROFILE_CPU)
        visit_functions(visit, comm);
    else if (cause != CAUSE_CPU && cause != CAUSE_IDLE)
        visit->arrive(visit, (struct track_key){TRACK_WAIT, cause, comm, call}, 0);
    else
        return;

    uint32_t caller = label[LABEL_SYSCALL] ? caller_of(visit, label[LABEL_SYSCALL]) : 0;
    if (label[LABEL_SYSCALL])
        visit->arrive(visit, (struct track_key){TRACK_CALL, 0, comm, call, caller}, 1);
}

static void count_row(struct visit *visit, struct track_key key, uint32_t depth)
{
    const struct dictionary *dictionary = &visit->tracks->sources[visit->kind].answer->dictionary;
    struct track *track = table_ensure(&visit->tracks->table, &key);
    const struct row *row = visit->row;

    if (track->counted_for == row)
        return;
    track->counted_for = row;
    track->depth = MAX(track->depth, depth);
    amount_add(&track->amounts[visit->kind], row->amount);
    if (visit->kind == PROFILE_WALL && row->amount.weight > track->main_wait_weight) {
        track->main_wait = dictionary_labels(dictionary, row->key.labels)->of[LABEL_CAUSE];
        track->main_wait_weight = row->amount.weight;
    }
}

static float *weights_at(const struct tracks *tracks, const struct track *track, size_t step)
{
    size_t index = (size_t)(track - (const struct track *)tracks->table.records);

    return &tracks->weights[(index * tracks->steps.count + step) * KINDS];
}

static void place_row(struct visit *visit, struct track_key key, uint32_t depth)
{
    struct track *track = table_find(&visit->tracks->table, &key);

    if (!track || track->counted_for == visit->row)
        return;
    track->counted_for = visit->row;
    weights_at(visit->tracks, track, visit->step)[visit->kind] += (float)visit->row->amount.weight;
}

static void match_row(struct visit *visit, struct track_key key, uint32_t depth)
{
    visit->has_found |= memcmp(&key, &visit->wanted->key, sizeof key) == 0;
}

static void visit_rows(struct visit visit, const struct profile *profile)
{
    profile_each (row, profile) {
        if (!memory_budget_allows(table_size_bytes(&visit.tracks->table) / 2))
            return;
        visit.row = row;
        visit_tracks(&visit);
    }
}

static int compare_steps(const void *left, const void *right, void *unused)
{
    return COMPARE(((const struct track_step *)left)->key, ((const struct track_step *)right)->key);
}

static void add_source(struct tracks *tracks, const struct answer *answer, int64_t step_ms)
{
    const struct dictionary *dictionary = &answer->dictionary;

    tracks->sources[answer->kind] = (struct track_source){
        answer, memory_alloc(pool_count(&dictionary->strings), sizeof(uint32_t)),
        memory_alloc(dictionary->stacks.count, sizeof(uint32_t)), TABLE_BY_KEY(struct folding)};
    array_each (slice, &answer->slices) {
        struct track_step *step =
            table_ensure(&tracks->steps, &(int64_t){slice->span.since_ms / step_ms});

        step->span = (struct span){MIN(step->span.since_ms ?: INT64_MAX, slice->span.since_ms),
                                   MAX(step->span.until_ms, slice->span.until_ms)};
        step->slices[answer->kind] = slice->recorded_ns > 0 ? slice : NULL;
    }
}

static void measure_folding(struct tracks *tracks, enum profile_kind kind)
{
    const struct answer *answer = tracks->sources[kind].answer;
    AUTO_FREE uint8_t *cut_of = cut_of_stacks(&answer->dictionary);

    array_each (slice, &answer->slices) {
        AUTO_TABLE struct table hidden = TABLE_BY_KEY(struct folding);

        profile_each (row, &slice->profile) {
            const uint32_t *label = dictionary_labels(&answer->dictionary, row->key.labels)->of;

            if (cut_of[row->key.stack] != CUT_FOLDED || !slice->recorded_ns ||
                (kind == PROFILE_WALL && !label[LABEL_SYSCALL]) || label[LABEL_CAUSE] == CAUSE_IDLE)
                continue;

            uint32_t comm = name_of(tracks, kind, label[LABEL_COMM]);
            struct folding *here = table_ensure(&hidden, &comm);
            struct folding *most = table_ensure(&tracks->sources[kind].foldings, &comm);

            here->rate += (double)row->amount.weight / (double)slice->recorded_ns;
            most->rate = fmax(most->rate, here->rate);
        }
    }
}

static uint64_t evidence_of(const struct track *track)
{
    return track->amounts[PROFILE_CPU].samples + track->amounts[PROFILE_WALL].samples;
}

static int best_known_first(const void *left, const void *right, void *unused)
{
    const struct track *a = left, *b = right;

    return COMPARE(evidence_of(b), evidence_of(a)) ?: memcmp(&a->key, &b->key, sizeof a->key);
}

static void choose_tracks(struct tracks *tracks)
{
    uint32_t count = 0;

    for (enum profile_kind kind = PROFILE_CPU; kind <= PROFILE_WALL; kind++)
        visit_rows((struct visit){tracks, kind, .arrive = count_row},
                   &tracks->sources[kind].answer->profile);
    table_sort(&tracks->table, best_known_first, NULL);
    while (count < MIN(tracks->table.count, MAX_TRACKS) &&
           evidence_of(table_at(&tracks->table, count)) >= LEAST_SAMPLES)
        count++;
    tracks->table.count = count;
}

void tracks_init(struct tracks *tracks, const struct series *series, int64_t step_ms)
{
    *tracks = (struct tracks){.steps = TABLE_BY_KEY(struct track_step),
                              .table = TABLE_BY_KEY(struct track)};
    pool_intern_string(&tracks->names, "");
    add_source(tracks, &series->cpu, step_ms);
    add_source(tracks, &series->wall, step_ms);
    table_sort(&tracks->steps, compare_steps, NULL);
    measure_folding(tracks, PROFILE_CPU);
    measure_folding(tracks, PROFILE_WALL);
    choose_tracks(tracks);

    tracks->weights =
        memory_alloc((size_t)tracks->table.count * tracks->steps.count * KINDS, sizeof(float));
    for (size_t i = 0; i < tracks->steps.count; i++) {
        for (enum profile_kind kind = PROFILE_CPU; kind <= PROFILE_WALL; kind++) {
            const struct slice *slice = tracks_step(tracks, i)->slices[kind];

            if (slice)
                visit_rows((struct visit){tracks, kind, .arrive = place_row, .step = i},
                           &slice->profile);
        }
    }
}

void tracks_deinit(struct tracks *tracks)
{
    for (size_t kind = 0; kind < KINDS; kind++) {
        memory_free(tracks->sources[kind].name_of);
        memory_free(tracks->sources[kind].caller_of);
        table_clear(&tracks->sources[kind].foldings);
    }
    pool_clear(&tracks->names);
    table_clear(&tracks->steps);
    table_clear(&tracks->table);
    memory_free(tracks->weights);
}

/* A burst covers only some of the time, and the rest is sampled no better for it. Of time in the
 * run queue, only the stacks are uncertain. */
static double grain_of(const struct tracks *tracks, const struct track *track, size_t kind)
{
    return rates_grain(track->key.cause == CAUSE_RUNQUEUE ? (struct amount){0}
                                                          : track->amounts[kind],
                       (double)tracks->sources[kind].answer->longest_period_ns);
}

/* Where a track has both kinds, a step counts for as long as both were recorded. */
static struct seen read_step(const struct tracks *tracks, const struct track *track, size_t step)
{
    const struct slice *const *slices = tracks_step(tracks, step)->slices;
    struct seen seen = {.time_ns = INFINITY};

    for (size_t kind = 0; kind < KINDS; kind++) {
        if (track->amounts[kind].weight)
            seen.time_ns = fmin(seen.time_ns, slices[kind] ? (double)slices[kind]->recorded_ns : 0);
    }
    for (size_t kind = 0; kind < KINDS; kind++) {
        if (!track->amounts[kind].weight || !slices[kind])
            continue;
        seen.weights[kind] = weights_at(tracks, track, step)[kind] * seen.time_ns /
                             (double)slices[kind]->recorded_ns;
        seen.samples += seen.weights[kind] / grain_of(tracks, track, kind);
    }
    return isinf(seen.time_ns) ? (struct seen){0} : seen;
}

void tracks_read(const struct tracks *tracks, const struct track *track, struct seen *steps)
{
    for (size_t i = 0; i < tracks->steps.count; i++)
        steps[i] = read_step(tracks, track, i);
}

double tracks_folded_rate(const struct tracks *tracks, enum profile_kind kind, uint32_t comm)
{
    const struct folding *most = table_find((struct table *)&tracks->sources[kind].foldings, &comm);

    return most ? most->rate : 0;
}

bool tracks_takes(struct tracks *tracks, const struct track *track, enum profile_kind kind,
                  const struct row *row)
{
    struct visit visit = {tracks, kind, row, match_row, .wanted = track};

    visit_tracks(&visit);
    return visit.has_found;
}
