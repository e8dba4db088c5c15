#include "store/sql.h"

enum {
    BUSY_TIMEOUT_MS = 2000
};

void sql_fail(struct sql *sql, struct error *error)
{
    if (sql->error)
        error_destroy(error);
    else
        sql->error = error;
}

static void check(struct sql *sql, int result)
{
    int primary = result & 0xff;

    if (primary == SQLITE_OK || primary == SQLITE_DONE || primary == SQLITE_ROW)
        return;

    const char *message = sql->handle ? sqlite3_errmsg(sql->handle) : sqlite3_errstr(result);
    if (primary == SQLITE_CORRUPT || primary == SQLITE_NOTADB)
        sql_fail(sql, error_create(ERROR_CORRUPT, "%s", message));
    else if (primary == SQLITE_CANTOPEN)
        sql_fail(sql,
                 error_create(
                     ERROR_FAILED,
                     "%s (it has been deleted, or its WAL is in a folder that cannot be written)",
                     message));
    else if (primary == SQLITE_FULL)
        sql_fail(sql, error_create(ERROR_UNAVAILABLE, "disk full (free space or lower max-size)"));
    else if (primary == SQLITE_IOERR)
        sql_fail(sql,
                 error_create(ERROR_UNAVAILABLE, "%s (the disk is full, or failing)", message));
    else
        sql_fail(sql, error_create(ERROR_FAILED, "%s", message));
}

void sql_open(struct sql *sql, const char *name, int flags)
{
    *sql = (struct sql){0};
    check(sql, sqlite3_open_v2(name, &sql->handle, flags | SQLITE_OPEN_NOMUTEX, NULL));
    if (!sql->error)
        sqlite3_busy_timeout(sql->handle, BUSY_TIMEOUT_MS);
}

void sql_close(struct sql *sql)
{
    map_each (entry, &sql->statements)
        sqlite3_finalize(entry->value);
    map_deinit(&sql->statements);
    sqlite3_close(sql->handle);
    error_destroy(sql->error);
    *sql = (struct sql){0};
}

void sql_close_untouched(struct sql *sql)
{
    if (sql->handle)
        sqlite3_db_config(sql->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sql_close(sql);
}

struct error *sql_take_error(struct sql *sql)
{
    if (sql->error && sql->handle) {
        map_each (entry, &sql->statements)
            sqlite3_reset(entry->value);
        if (!sqlite3_get_autocommit(sql->handle))
            sqlite3_exec(sql->handle, "ROLLBACK", NULL, NULL, NULL);
    }
    return TAKE(sql->error);
}

void sql_check_in_place(struct sql *sql)
{
    int moved = 0;

    sqlite3_file_control(sql->handle, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    if (moved)
        sql_fail(sql, error_create(ERROR_FAILED, "it has been deleted or moved (restart profd)"));
}

void sql_script(struct sql *sql, const char *script)
{
    if (!sql->error)
        check(sql, sqlite3_exec(sql->handle, script, NULL, NULL, NULL));
}

static int bind_value(sqlite3_stmt *statement, int position, const struct sql_value *value)
{
    if (value->type == SQL_INTEGER)
        return sqlite3_bind_int64(statement, position, value->integer);
    if (value->type == SQL_TEXT)
        return sqlite3_bind_text(statement, position, value->text, -1, SQLITE_STATIC);
    return sqlite3_bind_blob64(statement, position, value->blob->at, value->blob->count,
                               SQLITE_STATIC);
}

sqlite3_stmt *sql_bind(struct sql *sql, const char *text, const struct sql_value *values)
{
    sqlite3_stmt *statement = map_get(&sql->statements, (uintptr_t)text);

    if (sql->error)
        return NULL;
    if (!statement) {
        check(sql, sqlite3_prepare_v2(sql->handle, text, -1, &statement, NULL));
        if (!statement)
            return NULL;
        map_put(&sql->statements, (uintptr_t)text, statement);
    }
    sqlite3_reset(statement);
    for (int i = 0; values[i].type != SQL_END; i++)
        check(sql, bind_value(statement, i + 1, &values[i]));
    return statement;
}

bool sql_next(struct sql *sql, sqlite3_stmt *rows)
{
    if (sql->error)
        return false;

    int result = sqlite3_step(rows);
    check(sql, result);
    return result == SQLITE_ROW;
}

int64_t sql_finish(struct sql *sql, sqlite3_stmt *rows)
{
    int64_t value = 0;

    while (sql_next(sql, rows))
        value = sqlite3_column_int64(rows, 0);
    return value;
}

const char *sql_column_text(sqlite3_stmt *row, int column)
{
    return (const char *)sqlite3_column_text(row, column) ?: "";
}

void sql_column_blob(sqlite3_stmt *row, int column, struct buffer *blob)
{
    const void *bytes = sqlite3_column_blob(row, column);

    blob->count = 0;
    if (bytes)
        buffer_put(blob, bytes, (size_t)sqlite3_column_bytes(row, column));
}
