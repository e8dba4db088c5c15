/* The input is a series of packed buckets without their compression, whose checksums would stop
 * every change. What is accepted is folded and packed again as in a roll-up, and must read back. */
#include "base/compress.h"
#include "fuzz.h"
#include "profile/fold.h"
#include "profile/unpacker.h"

struct history {
    struct dictionary words;
    struct bucket bucket;
};

#define AUTO_HISTORY CLEANUP(history_deinit)

static void history_init(struct history *history)
{
    dictionary_init(&history->words);
    bucket_init(&history->bucket, (struct span){0, 5000});
}

static void history_deinit(struct history *history)
{
    dictionary_deinit(&history->words);
    bucket_deinit(&history->bucket);
}

/* Returns the part as it was given. */
static struct cursor take_part(struct cursor *input, struct buffer *packed)
{
    struct cursor part = cursor_split(input, cursor_uleb(input));

    compress_pack(&(struct buffer){(uint8_t *)part.at, part.left}, packed);
    return part;
}

static bool take_bucket(struct cursor *input, struct unpacker *unpacker, struct bucket *sum)
{
    struct packed_bucket *packed = packed_bucket_create();

    packed->dictionary = 1;
    take_part(input, &packed->words);
    take_part(input, &packed->usage);
    for (enum profile_kind kind = PROFILE_CPU; kind <= PROFILE_WALL; kind++) {
        struct cursor rows = take_part(input, &packed->profiles[kind].rows);

        packed->profiles[kind].total.samples = cursor_uleb(&rows);
        packed->profiles[kind].total.weight = cursor_uleb(&rows);
    }
    unpacker_advance(unpacker, packed);

    bool is_sound = unpacker_add_to(unpacker, packed, sum);
    packed_bucket_release(packed);
    return is_sound;
}

static void check_roll_up(const struct history *read)
{
    AUTO_HISTORY struct history folded, again;

    history_init(&folded);
    history_init(&again);

    CLEANUP(merge_deinit) struct merge merge = MERGE_BETWEEN(&read->words, &folded.words);
    CLEANUP(unpacker_deinit) struct unpacker unpacker = {&again.words, .takes_pools = true};
    struct pack_mark start = pack_mark_of(&folded.words);

    fold_bucket(&read->bucket, &merge, (struct folding){.budget = 8}, &folded.bucket);

    struct packed_bucket *packed = pack_bucket(&folded.bucket, &folded.words, start);
    packed->dictionary = 1;
    unpacker_advance(&unpacker, packed);
    assert(unpacker_add_to(&unpacker, packed, &again.bucket));
    packed_bucket_release(packed);
    for (enum profile_kind kind = PROFILE_CPU; kind <= PROFILE_WALL; kind++)
        assert(again.bucket.profiles[kind].total.samples ==
               read->bucket.profiles[kind].total.samples);
}

static bool run(struct cursor input)
{
    AUTO_HISTORY struct history read;
    CLEANUP(unpacker_deinit) struct unpacker unpacker = {&read.words, .takes_pools = true};

    history_init(&read);
    for (int count = 0; input.left && count < 3; count++) {
        if (!take_bucket(&input, &unpacker, &read.bucket))
            return false;
    }
    check_roll_up(&read);
    return read.bucket.profiles[PROFILE_CPU].total.samples > 0;
}

static void put_part(struct buffer *seed, struct cursor prelude, const struct buffer *packed)
{
    AUTO_BUFFER struct buffer plain = {0};

    assert(compress_unpack_after(prelude, packed, &plain));
    buffer_put_sized(seed, &plain);
}

static void add_sample(struct history *history, uint32_t number)
{
    struct dictionary *words = &history->words;
    uint32_t name = dictionary_add_string(words, (const char *[]){"main", "é", "b"}[number % 3]);
    struct frame frame = {0x1000 + 9 * number,
                          dictionary_add_code(words, number % 2, "id", "/bin/x"), name};
    struct task task = {{1, 1000 * number, 7 + number, 1}, words->tasks.count - 1};
    struct labels labels = {{dictionary_add_task(words, task), name, name, 1000}};
    uint32_t who = dictionary_add_labels(words, &labels);
    uint32_t stack = dictionary_add_stack(words, number / 2, dictionary_add_frame(words, frame));

    profile_add(&history->bucket.profiles[number % 3 ? PROFILE_CPU : PROFILE_WALL], who, stack,
                (struct amount){number, 1234567 * number});
    bucket_add_usage(&history->bucket, who, &(struct usage){{1000000, 3000, 2}});
}

static void sow(void)
{
    AUTO_HISTORY struct history history;
    AUTO_BUFFER struct buffer seed = {0};

    history_init(&history);
    for (uint32_t first = 1; first < 16; first += 8) {
        struct pack_mark mark = pack_mark_of(&history.words);

        for (uint32_t number = first; number < first + 8; number++)
            add_sample(&history, number);

        struct packed_bucket *packed = pack_bucket(&history.bucket, &history.words, mark);
        put_part(&seed, layout_prelude(&history.words, mark.strings), &packed->words);
        put_part(&seed, (struct cursor){0}, &packed->usage);
        for (enum profile_kind kind = PROFILE_CPU; kind <= PROFILE_WALL; kind++)
            put_part(&seed, (struct cursor){0}, &packed->profiles[kind].rows);
        packed_bucket_release(packed);
        fuzz_sow(seed.at, seed.count);
    }
}

FUZZ_TARGET(bucket, run, sow)
