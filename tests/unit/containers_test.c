/* The base containers against plain arrays. */
#include "base/cursor.h"
#include "base/map.h"
#include "base/pool.h"
#include "base/table.h"
#include "unit.h"

enum {
    KEYS = 3000,
    STEPS = 40000
};

static void a_map_follows_puts_and_removals(void **state)
{
    CLEANUP(map_deinit) struct map map = {0};
    char values[8], *model[KEYS] = {0};
    uint64_t seed = 12;
    size_t count = 0, visited = 0;

    for (uint32_t step = 0; step < STEPS; step++) {
        uint64_t key = random_below(&seed, MIN(KEYS, 8 + step / 8));
        char *value = random_below(&seed, 3) ? &values[step % 8] : NULL;
        assert_ptr_equal(map_get(&map, key), model[key]);
        assert_ptr_equal(value ? map_put(&map, key, value) : map_remove(&map, key), model[key]);
        count = count + (value != NULL) - (model[key] != NULL);
        model[key] = value;
        assert_int_equal(map.count, count);
    }
    map_each (entry, &map) {
        assert_ptr_equal(entry->value, model[entry->key]);
        visited++;
    }
    assert_int_equal(visited, count);
}

struct counted {
    uint32_t key, times;
};

static int by_key(const void *left, const void *right, void *unused)
{
    return COMPARE(((const struct counted *)left)->key, ((const struct counted *)right)->key);
}

static void a_table_finds_records_however_they_came(void **state)
{
    AUTO_TABLE struct table table = TABLE_BY_KEY(struct counted);
    uint32_t model[KEYS] = {0};
    uint64_t seed = 13;

    for (uint32_t step = 0; step < STEPS; step++) {
        uint32_t key = random_below(&seed, KEYS);
        if (!model[key] && step % 2)
            table_append(&table, &(struct counted){key, 1});
        else
            assert_int_equal(((struct counted *)table_ensure(&table, &key))->times++, model[key]);
        model[key]++;
        if (step % 1000 == 999)
            table_sort(&table, by_key, NULL);
    }
    for (uint32_t key = 0, id = 0; key < KEYS; key++)
        assert_ptr_equal(table_find(&table, &key), model[key] ? table_at(&table, id++) : NULL);
    assert_null(table_find(&table, &(uint32_t){KEYS}));
}

static void a_pool_numbers_items_in_order_of_arrival(void **state)
{
    CLEANUP(pool_clear) struct pool pool = {0};
    uint32_t place_of[KEYS] = {0}, count = 0;
    uint64_t seed = 14;

    /* With no terminator, many items are prefixes of others. */
    for (uint32_t step = 0; step < STEPS; step++) {
        uint32_t key = random_below(&seed, KEYS);
        AUTO_FREE char *text = memory_format("%u", key);
        uint32_t id =
            (!place_of[key] && step % 2 ? pool_append : pool_intern)(&pool, text, strlen(text));
        place_of[key] = place_of[key] ?: ++count;
        assert_int_equal(id, place_of[key] - 1);
        assert_memory_equal(pool_at(&pool, id), text, strlen(text));
    }
    assert_int_equal(pool_count(&pool), count);
}

static void varints_round_trip_at_every_width(void **state)
{
    for (unsigned bit = 0; bit < 64; bit++) {
        const uint64_t power = UINT64_C(1) << bit, values[] = {power - 1, power, -power, ~power};
        each_case (value, values) {
            AUTO_BUFFER struct buffer bytes = {0};
            buffer_put_uleb(&bytes, *value);
            buffer_put_sleb(&bytes, (int64_t)*value);
            struct cursor in = cursor_over(bytes.at, bytes.count);
            assert_int_equal(cursor_uleb(&in), *value);
            assert_int_equal(cursor_sleb(&in), *value);
            assert_true(in.left == 0 && !in.failed);
        }
    }
}

static void a_cursor_fails_for_good_at_the_end(void **state)
{
    struct cursor number = cursor_over("\1\2\3", 3), string = number;
    struct cursor varint = cursor_over("\x80\x80", 2);

    assert_int_equal(cursor_read(&number, uint32_t), 0);
    assert_int_equal(cursor_read(&number, uint8_t), 0);
    assert_string_equal(cursor_string(&string), "");
    assert_int_equal(cursor_uleb(&varint), 0);
    assert_true(number.failed && string.failed && varint.failed);
}

GROUP(containers, TEST(a_map_follows_puts_and_removals),
      TEST(a_table_finds_records_however_they_came), TEST(a_pool_numbers_items_in_order_of_arrival),
      TEST(varints_round_trip_at_every_width), TEST(a_cursor_fails_for_good_at_the_end))
