#include "unwind/cfi_cache.h"

#define BUDGET_BYTES (3 * MIB)

struct known_site {
    struct {
        uint64_t address;
        uint32_t object;
        uint32_t is_return;
    } key;
    uint32_t row;
    uint8_t result;
    bool follows_call;
};

void cfi_cache_init(struct cfi_cache *cfi_cache)
{
    *cfi_cache = (struct cfi_cache){.known = TABLE_BY_KEY(struct known_site)};
}

void cfi_cache_deinit(struct cfi_cache *cfi_cache)
{
    table_clear(&cfi_cache->known);
    pool_clear(&cfi_cache->rows);
    buffer_deinit(&cfi_cache->scratch);
}

static bool learn(struct cfi_cache *cfi_cache, struct object *object, struct known_site *site)
{
    struct code_before code;
    uint64_t target;

    site->result = object_find_rules(object, site->key.address, &cfi_cache->scratch);
    if (site->result == CFI_UNREADABLE)
        return false;
    if (site->key.is_return) {
        if (!object_read_before(object, site->key.address + 1, &code))
            return false;
        site->follows_call = arch_ends_in_call(&code, &target);
    }

    if (table_size_bytes(&cfi_cache->known) + pool_size_bytes(&cfi_cache->rows) > BUDGET_BYTES) {
        table_clear(&cfi_cache->known);
        pool_clear(&cfi_cache->rows);
    }
    if (site->result == CFI_FOUND)
        site->row = pool_intern(&cfi_cache->rows, cfi_cache->scratch.at, cfi_cache->scratch.count);
    table_append(&cfi_cache->known, site);
    return true;
}

struct site cfi_cache_get(struct cfi_cache *cfi_cache, struct object *object, uint64_t address,
                          bool is_return)
{
    struct known_site wanted = {.key = {address, object->serial, is_return}};
    const struct known_site *known = table_find(&cfi_cache->known, &wanted.key);

    if (!known && !learn(cfi_cache, object, &wanted))
        return (struct site){CFI_UNREADABLE};
    known = known ?: &wanted;
    return (struct site){
        .result = known->result,
        .row = known->result == CFI_FOUND ? pool_at(&cfi_cache->rows, known->row) : NULL,
        .follows_call = known->follows_call,
    };
}
