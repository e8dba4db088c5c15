#include "base/fair_share.h"

#include "base/table.h"

struct owner {
    uint64_t key;
    size_t size_bytes;
};

/* The largest claim of the owner who has the most. Of equals, the last is chosen. */
static size_t choose_loser(const struct claim *claims, size_t count)
{
    AUTO_TABLE struct table owners = TABLE_BY_KEY(struct owner);
    size_t loser = 0, most_bytes = 0;

    for (size_t i = 0; i < count; i++)
        ((struct owner *)table_ensure(&owners, &(uint64_t){claims[i].owner}))->size_bytes +=
            claims[i].size_bytes;
    for (size_t i = 0; i < count; i++) {
        const struct owner *owner = table_find(&owners, &(uint64_t){claims[i].owner});

        if ((COMPARE(owner->size_bytes, most_bytes)
                 ?: COMPARE(claims[i].size_bytes, claims[loser].size_bytes)) >= 0) {
            loser = i;
            most_bytes = owner->size_bytes;
        }
    }
    return loser;
}

bool fair_share_make_room(struct fair_share *budget, struct claim claim,
                          void (*evict)(void *holder))
{
    size_t total_bytes = budget->used_bytes + claim.size_bytes;
    AUTO_ARRAY ARRAY(struct claim) staying = {0};
    AUTO_ARRAY ARRAY(void *) losers = {0};

    if (total_bytes <= budget->limit_bytes)
        return true;
    array_each (other, &budget->claims)
        array_push(&staying, *other);
    array_push(&staying, claim);
    while (total_bytes > budget->limit_bytes) {
        size_t loser = choose_loser(staying.at, staying.count);

        if (loser == staying.count - 1)
            return false;
        array_push(&losers, staying.at[loser].holder);
        total_bytes -= staying.at[loser].size_bytes;
        array_remove(&staying, loser);
    }
    array_each (holder, &losers)
        evict(*holder);
    return true;
}

void fair_share_add(struct fair_share *budget, struct claim claim)
{
    array_push(&budget->claims, claim);
    budget->used_bytes += claim.size_bytes;
    budget->changes++;
}

void fair_share_release(struct fair_share *budget, const void *holder)
{
    for (size_t i = 0; i < budget->claims.count; i++) {
        if (budget->claims.at[i].holder == holder) {
            budget->used_bytes -= budget->claims.at[i].size_bytes;
            array_remove(&budget->claims, i);
            break;
        }
    }
    if (!budget->claims.count)
        array_deinit(&budget->claims);
    budget->changes++;
}
