#include "record/namer.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

struct known_frame {
    struct {
        uint64_t address;
        uint32_t object;
        uint32_t variant; /* inferred, for a user frame; a return address, for a kernel frame */
    } key;
    uint32_t frame;
    uint32_t sightings;
};

/* An address that is seen this often has its function's code kept. */
enum {
    HOT_SIGHTINGS = 4
};

static void count_sighting(struct namer *namer, uint32_t *sightings,
                           const struct location *location, struct viewers viewers)
{
    if (*sightings < HOT_SIGHTINGS && ++*sightings == HOT_SIGHTINGS && namer->symbolizer)
        symbolizer_add(namer->symbolizer, location->object, location->address, viewers, true);
}

void namer_init(struct namer *namer, struct dictionary *dictionary, struct kallsyms *kallsyms,
                struct symbolizer *symbolizer, uint64_t boot)
{
    *namer =
        (struct namer){.dictionary = dictionary, .kallsyms = kallsyms, .symbolizer = symbolizer};
    namer->user_frames = namer->kernel_frames = TABLE_BY_KEY(struct known_frame);
    snprintf(namer->kernel_identity, sizeof namer->kernel_identity, "boot-%016" PRIx64, boot);
}

void namer_deinit(struct namer *namer)
{
    namer_forget_all(namer);
    buffer_deinit(&namer->name);
}

size_t namer_size_bytes(const struct namer *namer)
{
    return table_size_bytes(&namer->user_frames) + table_size_bytes(&namer->kernel_frames);
}

void namer_forget_all(struct namer *namer)
{
    table_clear(&namer->user_frames);
    memset(namer->trails, 0, sizeof namer->trails);
    namer_forget_kernel(namer);
}

void namer_forget_kernel(struct namer *namer)
{
    table_clear(&namer->kernel_frames);
}

static uint32_t add_frame(struct namer *namer, struct frame frame, const char *name)
{
    frame.name = dictionary_add_string(namer->dictionary, name);
    return dictionary_add_frame(namer->dictionary, frame);
}

/* No file has this serial. */
#define TOLD_OBJECT UINT32_MAX

static uint32_t told_frame(struct namer *namer, const struct told_frame *told)
{
    struct known_frame wanted = {.key = {told->key, TOLD_OBJECT, told->kind}};
    struct known_frame *known = table_ensure(&namer->user_frames, &wanted.key);
    struct frame frame = {told->address, .line = told->file ? told->line : 0,
                          .flags = told->function ? 0 : FRAME_UNNAMED};

    if (known->frame)
        return known->frame;
    frame.code =
        dictionary_add_code(namer->dictionary, told->kind == TOLD_PYTHON ? CODE_PYTHON : CODE_JIT,
                            told->identity ?: "", told->object);
    frame.file = dictionary_add_string(namer->dictionary, told->file ?: "");
    return known->frame = add_frame(namer, frame, told->function ?: "[unknown]");
}

/* `is_settled` is false if the file could not be read, and may give a name another time. */
static uint32_t user_frame(struct namer *namer, const struct unwound_frame *unwound,
                           struct viewers viewers, bool *is_settled)
{
    const struct location *location = &unwound->location;
    struct object *object = location->object;
    struct frame frame = {.flags = unwound->inferred ? FRAME_INFERRED : 0};

    *is_settled = true;
    if (unwound->told)
        return told_frame(namer, unwound->told);
    if (!object) {
        frame.code =
            dictionary_add_code(namer->dictionary, CODE_USER, "", location->path ?: "[unknown]");
        frame.flags |= FRAME_UNNAMED;
        return add_frame(namer, frame, "[unknown]");
    }

    struct known_frame wanted = {.key = {location->address, object->serial, unwound->inferred}};
    struct known_frame *known = table_find(&namer->user_frames, &wanted.key);
    if (known) {
        count_sighting(namer, &known->sightings, location, viewers);
        return known->frame;
    }

    namer->name.count = 0;
    enum object_name how = object_name_at(object, location->address, &namer->name);
    frame.address = location->address;
    frame.code = dictionary_add_code(namer->dictionary, CODE_USER, object->identity, object->path);
    frame.flags |= how == NAME_FROM_SYMBOL ? 0 : FRAME_UNNAMED;
    *is_settled = how != NAME_UNREADABLE;
    if (!*is_settled)
        return add_frame(namer, frame, "[unknown]");

    if (namer->symbolizer)
        symbolizer_add(namer->symbolizer, object, location->address, viewers, false);
    wanted.sightings = 1;
    wanted.frame = add_frame(namer, frame, buffer_string(&namer->name));
    table_append(&namer->user_frames, &wanted);
    return wanted.frame;
}

static bool can_be_trailed(const struct unwound_frame *frame)
{
    return frame->location.object && !frame->inferred && !frame->told;
}

static size_t shared_depth(const struct trail *trail, uint32_t base, const struct unwound *unwound)
{
    size_t limit = trail->base == base ? MIN(trail->depth, unwound->depth) : 0;

    for (size_t depth = 0; depth < limit; depth++) {
        const struct unwound_frame *frame = &unwound->frames[unwound->depth - 1 - depth];

        if (!can_be_trailed(frame) || frame->location.address != trail->steps[depth].address ||
            frame->location.object->serial != trail->steps[depth].object)
            return depth;
    }
    return limit;
}

/* The trail that goes furthest with the stack, or else the one whose turn it is to be replaced. */
static struct trail *choose_trail(struct namer *namer, uint32_t base, const struct unwound *unwound)
{
    struct trail *best = NULL;
    size_t best_depth = 0;

    for (struct trail *trail = namer->trails; trail < namer->trails + NAMER_TRAILS; trail++) {
        size_t depth = shared_depth(trail, base, unwound);

        if (depth > best_depth) {
            best = trail;
            best_depth = depth;
        }
    }
    best = best ?: &namer->trails[namer->next_trail++ % NAMER_TRAILS];
    best->base = base;
    best->depth = (uint32_t)best_depth;
    return best;
}

uint32_t namer_add_user(struct namer *namer, uint32_t stack, const struct unwound *unwound,
                        struct viewers viewers)
{
    if (unwound->depth == 0)
        return stack;

    struct trail *trail = choose_trail(namer, stack, unwound);
    stack = trail->depth ? trail->steps[trail->depth - 1].stack : stack;
    for (size_t depth = trail->depth;
         depth > 0 && trail->steps[depth - 1].sightings < HOT_SIGHTINGS; depth--)
        count_sighting(namer, &trail->steps[depth - 1].sightings,
                       &unwound->frames[unwound->depth - depth].location, viewers);
    for (size_t depth = trail->depth; depth < unwound->depth; depth++) {
        const struct unwound_frame *frame = &unwound->frames[unwound->depth - 1 - depth];
        bool is_settled;

        stack = dictionary_add_stack(namer->dictionary, stack,
                                     user_frame(namer, frame, viewers, &is_settled));
        if (depth == trail->depth && depth < NAMER_TRAIL_DEPTH && is_settled &&
            can_be_trailed(frame))
            trail->steps[trail->depth++] = (struct trail_step){
                frame->location.address, frame->location.object->serial, stack, 1};
    }
    return stack;
}

static uint32_t kernel_frame(struct namer *namer, uint64_t address, bool is_return)
{
    struct known_frame wanted = {.key = {address, 0, is_return}};
    struct known_frame *known = table_ensure(&namer->kernel_frames, &wanted.key);
    char path[80];

    if (known->frame)
        return known->frame;

    /* Nothing returns to a function's first byte: that is where an interrupt came. */
    struct kernel_name name = kallsyms_find(namer->kallsyms, address);
    if (is_return && (name.into_function || !name.function))
        name = kallsyms_find(namer->kallsyms, address - 1);

    snprintf(path, sizeof path, "[%s]", name.module);
    struct frame frame = {.address = name.offset,
                          .flags = name.function ? 0 : FRAME_UNNAMED,
                          .offset = name.into_function};
    frame.code = dictionary_add_code(namer->dictionary, CODE_KERNEL,
                                     *name.build_id ? name.build_id : namer->kernel_identity, path);
    known->frame = add_frame(namer, frame, name.function ?: "[kernel]");
    return known->frame;
}

uint32_t namer_add_kernel(struct namer *namer, uint32_t stack, const uint64_t *addresses,
                          size_t depth, int64_t now_ns)
{
    struct dictionary *dictionary = namer->dictionary;

    for (size_t i = depth, before = 0; i-- > 0;) {
        if (kallsyms_refresh(namer->kallsyms, addresses[i], now_ns))
            namer_forget_kernel(namer);

        /* A run of frames with no names says no more than one of them. */
        uint32_t frame = kernel_frame(namer, addresses[i], i > 0);
        if (frame != before || !(dictionary_frame(dictionary, frame)->flags & FRAME_UNNAMED))
            stack = dictionary_add_stack(dictionary, stack, frame);
        before = frame;
    }
    return stack;
}

uint32_t namer_add_kernel_names(struct namer *namer, uint32_t stack, const char *names)
{
    AUTO_FREE char *lines = memory_format("\n%s", names);
    struct frame frame = {.code = dictionary_add_code(namer->dictionary, CODE_KERNEL,
                                                      namer->kernel_identity, "[kernel]")};

    for (char *line; (line = strrchr(lines, '\n')); *line = '\0') {
        if (line[1])
            stack =
                dictionary_add_stack(namer->dictionary, stack, add_frame(namer, frame, line + 1));
    }
    return stack;
}
