/* The input is a damaged database and its WAL, after the size of the first. */
#include <sqlite3.h>

#include "fuzz.h"
#include "store/raw_pages.h"
#include "unit/unit.h"

#define DATABASE "pages.db"

enum {
    MAX_ROOT = 4
};

static void read_row(void *row_count, const struct raw_row *row)
{
    assert(row->count <= RAW_MAX_COLUMNS);
    for (size_t i = 0; i < row->count; i++)
        memory_free(fuzz_string(row->values[i].bytes));
    ++*(size_t *)row_count;
}

static bool run(struct cursor input)
{
    CLEANUP(raw_pages_close) struct raw_pages *pages = NULL;
    size_t size_bytes = cursor_read(&input, uint16_t), row_count = 0;
    bool is_whole = true;

    size_bytes = size_bytes < input.left ? size_bytes : input.left;
    scratch_write(DATABASE, input.at, size_bytes);
    scratch_write(DATABASE "-wal", input.at + size_bytes, input.left - size_bytes);
    assert_ok(raw_pages_open(DATABASE, &pages));
    for (uint32_t root = RAW_SCHEMA_ROOT; root <= MAX_ROOT; root++)
        is_whole &= raw_pages_read_tree(pages, root, read_row, &row_count);
    return is_whole && row_count > 0;
}

static void sow_after(sqlite3 *database, const char *script)
{
    AUTO_BUFFER struct buffer file = {0};
    AUTO_BUFFER struct buffer wal = {0};
    AUTO_BUFFER struct buffer seed = {0};

    assert_int_equal(sqlite3_exec(database, script, NULL, NULL, NULL), SQLITE_OK);
    scratch_read("seed.db", &file);
    scratch_read("seed.db-wal", &wal);
    buffer_put(&seed, &(uint16_t){(uint16_t)file.count}, sizeof(uint16_t));
    buffer_put(&seed, file.at, file.count);
    buffer_put(&seed, wal.at, wal.count);
    fuzz_sow(seed.at, seed.count);
}

/* A table, its index and a table without row ids, each with interior and overflow pages. */
static void sow(void)
{
    sqlite3 *database;

    remove("seed.db");
    sqlite3_open("seed.db", &database);
    sow_after(database, "PRAGMA page_size = 512; PRAGMA journal_mode = WAL;"
                        "CREATE TABLE a (id INTEGER PRIMARY KEY, name TEXT UNIQUE, bytes);"
                        "CREATE TABLE b (name TEXT PRIMARY KEY, number) WITHOUT ROWID;"
                        "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 8)"
                        " INSERT INTO a SELECT i, format('%.*c', 20 * i, 'x'), zeroblob(80 * i)"
                        " FROM n;"
                        "INSERT INTO b SELECT name, -1 << 7 * id FROM a;"
                        "PRAGMA wal_checkpoint(TRUNCATE)");
    sow_after(database, "INSERT INTO b VALUES ('late', NULL)");
    sqlite3_close(database);
}

FUZZ_TARGET(pages, run, sow)
