#include "profile/unpacker.h"

enum choice {
    UNDECIDED,
    TAKEN,
    LEFT
};

void unpacker_deinit(struct unpacker *unpacker)
{
    dictionary_deinit(&unpacker->dictionary);
    merge_deinit(&unpacker->merge);
    array_deinit(&unpacker->choices);
}

bool unpacker_advance(struct unpacker *unpacker, const struct packed_bucket *packed)
{
    bool is_new = packed->dictionary != unpacker->dictionary_id;

    if (is_new) {
        unpacker_deinit(unpacker);
        unpacker->dictionary_id = packed->dictionary;
        unpacker->is_broken = false;
        dictionary_init(&unpacker->dictionary);
        unpacker->merge = MERGE_BETWEEN(&unpacker->dictionary, unpacker->into);
    }
    /* Without a bucket's words, the rest of its dictionary cannot be read either. */
    unpacker->is_broken =
        unpacker->is_broken || error_dismiss(unpack_words(packed, &unpacker->dictionary));
    array_extend(&unpacker->choices, unpacker->dictionary.labels.count);
    return is_new;
}

bool unpacker_takes(struct unpacker *unpacker, uint32_t labels)
{
    uint8_t *choice = &unpacker->choices.at[labels];

    if (*choice == UNDECIDED)
        *choice = !unpacker->selector || filter_takes_labels(unpacker->selector, unpacker->rights,
                                                             &unpacker->dictionary, labels)
                      ? TAKEN
                      : LEFT;
    return *choice == TAKEN;
}

bool unpacker_read_profile(struct unpacker *unpacker, const struct packed_bucket *packed,
                           enum profile_kind kind, struct profile *profile)
{
    return !unpacker->is_broken &&
           !error_dismiss(unpack_profile(packed, kind, &unpacker->dictionary, profile));
}

static bool add_profile(struct unpacker *unpacker, const struct packed_bucket *packed,
                        enum profile_kind kind, struct profile *into)
{
    CLEANUP(profile_deinit) struct profile stored;

    profile_init(&stored);
    if (!unpacker_read_profile(unpacker, packed, kind, &stored))
        return false;
    profile_each (row, &stored) {
        if (unpacker_takes(unpacker, row->key.labels)) {
            uint32_t labels = merge_labels(&unpacker->merge, row->key.labels);

            profile_add(into, labels, merge_stack(&unpacker->merge, row->key.stack), row->amount);
        }
    }
    return true;
}

bool unpacker_add_to(struct unpacker *unpacker, const struct packed_bucket *packed,
                     struct bucket *bucket)
{
    AUTO_TABLE struct table usage = TABLE_BY_KEY(struct usage_row);

    for (enum profile_kind kind = 0; kind < PROFILE_KIND_COUNT; kind++) {
        if (!add_profile(unpacker, packed, kind, &bucket->profiles[kind]))
            return false;
    }
    if (error_dismiss(unpack_usage(packed, &unpacker->dictionary, &usage)))
        return false;
    for (uint32_t i = 0; i < usage.count; i++) {
        const struct usage_row *row = table_at(&usage, i);

        if (unpacker_takes(unpacker, row->key))
            bucket_add_usage(bucket, merge_labels(&unpacker->merge, row->key), &row->usage);
    }
    for (size_t counter = 0; counter < COUNTER_COUNT; counter++)
        bucket->counters[counter] += packed->counters[counter];
    return true;
}
