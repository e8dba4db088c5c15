/* A file's DWARF, opened with libdw. It maps the file and trusts it too far, so it is for the
 * helper process alone. */
#pragma once

#include <elfutils/libdw.h>

#include "base/array.h"
#include "base/error.h"

struct dwarf_file {
    Elf *elf;
    Dwarf *dwarf;
    ARRAY(void *) unpacked;
};

/* Close the file even if this fails. */
MUST_CHECK struct error *dwarf_file_open(struct dwarf_file *file, int fd);
void dwarf_file_close(struct dwarf_file *file);
