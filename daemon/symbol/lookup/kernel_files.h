/* The files that the running kernel and its modules were made from. */
#pragma once

#include <stdbool.h>

#include "base/array.h"
#include "object/elf.h"

/* `module` is "kernel" or a module's name. False if the running one has none. */
bool kernel_files_build_id(const char *module, char hex[ELF_IDENTITY_SIZE]);

typedef ARRAY(char *) path_list;

/* Adds the places where its file may be, each to be tried as it is and under a debug folder. */
void kernel_files_list(const char *module, path_list *paths);
