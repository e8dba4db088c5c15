/* The database's files in the state folder: its lock, its WAL, and the copies that a repair makes.
 * Private to the store. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

#define DB_FILES_UNFINISHED ".unfinished" /* a repair's copy, while it is being written */

enum db_file {
    DB_FILE_MAIN,
    DB_FILE_WAL,
    DB_FILE_WAL_INDEX,
    DB_FILE_COUNT
};

struct db_files {
    const char *path;
    int lock_fd;
    uint64_t inodes[DB_FILE_COUNT]; /* of those that are open */
};

/* Makes the folder if it is missing, locks it, and finishes what a killed repair has left.
 * ERROR_INVALID if another profd has it. */
MUST_CHECK struct error *db_files_claim(struct db_files *files);
void db_files_release(struct db_files *files);

/* To be called once the database is open. Fails if some file is not at its path. */
MUST_CHECK struct error *db_files_note_open(struct db_files *files);

enum db_files_state {
    DB_FILES_IN_PLACE,
    DB_FILES_LACK_WAL, /* or its index, or the lock */
    DB_FILES_DELETED,
    DB_FILES_REPLACED,
};

/* What is written to a file that has been deleted is lost, and SQLite does not notice. */
enum db_files_state db_files_check(const struct db_files *files);

/* A WAL that is left behind would be taken for the next database's. */
void db_files_remove_wal(const struct db_files *files);

/* Puts the unfinished copy in the database's place, and keeps that as the damaged copy. */
MUST_CHECK struct error *db_files_replace(const struct db_files *files);

/* There is one at most. Removes it if it was set aside before that Unix time, or has that size. */
void db_files_remove_damaged(const struct db_files *files, int64_t before_s, uint64_t max_bytes);

/* On the database's file system. */
uint64_t db_files_free_bytes(const struct db_files *files);

/* Any thread may call these. The first gives NULL if there is none, and the caller frees it. */
char *db_files_find_damaged(const char *path);
uint64_t db_files_size_bytes(const char *path, enum db_file file);
