#include "base/table.h"

#include <string.h>
#include <xxhash.h>

void table_clear(struct table *table)
{
    free(table->records);
    free(table->slots.at);
    *table = (struct table){.key_bytes = table->key_bytes, .record_bytes = table->record_bytes};
}

static struct probe probe_for(const struct table *table, const void *key)
{
    return slots_probe(&table->slots, XXH3_64bits(key, table->key_bytes));
}

static bool search(struct table *table, const void *key, struct probe *probe, uint32_t *id)
{
    slots_reserve(&table->slots, (size_t)table->count + 1);
    while (table->slots.count < table->count)
        slots_add(&table->slots, probe_for(table, table_at(table, table->slots.count)));

    *probe = probe_for(table, key);
    while (slots_next(&table->slots, probe, id)) {
        if (memcmp(table_at(table, *id), key, table->key_bytes) == 0)
            return true;
    }
    return false;
}

static void *add_record(struct table *table)
{
    if (table->count == table->capacity) {
        table->capacity += table->capacity / 2 + 16;
        table->records = memory_resize(table->records, table->capacity, table->record_bytes);
    }
    return table_at(table, table->count++);
}

uint32_t table_intern(struct table *table, const void *key)
{
    struct probe probe;
    uint32_t id;

    if (search(table, key, &probe, &id))
        return id;
    memcpy(memset(add_record(table), 0, table->record_bytes), key, table->key_bytes);
    slots_add(&table->slots, probe);
    return table->count - 1;
}

void *table_find(struct table *table, const void *key)
{
    struct probe probe;
    uint32_t id;

    return search(table, key, &probe, &id) ? table_at(table, id) : NULL;
}

uint32_t table_append(struct table *table, const void *record)
{
    memcpy(add_record(table), record, table->record_bytes);
    return table->count - 1;
}

void table_sort(struct table *table, int (*compare)(const void *, const void *, void *),
                void *context)
{
    if (table->count > 1)
        qsort_r(table->records, table->count, table->record_bytes, compare, context);
    free(table->slots.at);
    table->slots = (struct slots){0};
}

size_t table_size_bytes(const struct table *table)
{
    return (size_t)table->capacity * table->record_bytes + slots_size_bytes(&table->slots);
}
