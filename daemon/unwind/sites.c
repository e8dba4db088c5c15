#include "unwind/sites.h"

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

void sites_init(struct sites *sites)
{
    *sites = (struct sites){.known = TABLE_BY_KEY(struct known_site)};
}

void sites_deinit(struct sites *sites)
{
    table_clear(&sites->known);
    pool_clear(&sites->rows);
    buffer_deinit(&sites->scratch);
}

static bool learn(struct sites *sites, struct object *object, struct known_site *site)
{
    struct code_before code;
    uint64_t target;

    site->result = object_find_rules(object, site->key.address, &sites->scratch);
    if (site->result == CFI_UNREADABLE)
        return false;
    if (site->key.is_return) {
        if (!object_read_before(object, site->key.address + 1, &code))
            return false;
        site->follows_call = arch_ends_in_call(&code, &target);
    }

    if (table_size_bytes(&sites->known) + pool_size_bytes(&sites->rows) > BUDGET_BYTES) {
        table_clear(&sites->known);
        pool_clear(&sites->rows);
    }
    if (site->result == CFI_FOUND)
        site->row = pool_intern(&sites->rows, sites->scratch.at, sites->scratch.count);
    table_append(&sites->known, site);
    return true;
}

struct site sites_get(struct sites *sites, struct object *object, uint64_t address, bool is_return)
{
    struct known_site wanted = {.key = {address, object->serial, is_return}};
    const struct known_site *known = table_find(&sites->known, &wanted.key);

    if (!known && !learn(sites, object, &wanted))
        return (struct site){CFI_UNREADABLE};
    known = known ?: &wanted;
    return (struct site){
        .result = known->result,
        .row = known->result == CFI_FOUND ? pool_at(&sites->rows, known->row) : NULL,
        .follows_call = known->follows_call,
    };
}
