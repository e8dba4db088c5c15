/* Tells whether profd is all that keeps a file's mount busy, or a deleted file's space taken. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "base/file.h"
#include "base/timed_call.h"
#include "process/opener.h"

/* A process that was seen to have the file mapped. */
struct file_user {
    struct proc_candidates candidates;
    uint64_t start, end;
};

struct held_file {
    uint64_t key; /* the caller's */
    struct file_place place;
    struct file_user users[2];
    bool is_in_use; /* the answer */
};

typedef ARRAY(struct held_file) held_files;

/* A file is in use while one of its users still maps it through the same mount. Unless it is
 * deleted, so is any file on the mount that a user or its ancestor has as its root. If /proc hangs,
 * none is. */
void file_users_check(int proc_fd, struct timed_calls *timed_calls, held_files *files);
