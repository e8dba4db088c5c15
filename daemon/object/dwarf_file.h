/* A file's DWARF, opened with libdw. It maps the file and trusts it too far, so it is for the
 * helper process alone. */
#pragma once

#include <elfutils/libdwfl.h>

#include "base/array.h"
#include "base/error.h"

struct dwarf_file {
    Elf *elf;
    Dwarf *dwarf;
    Dwfl *linker; /* for a relocatable file; it then owns the two above */
    ARRAY(void *) unpacked;
};

/* Close the file even if this fails. */
MUST_CHECK struct error *dwarf_file_open(struct dwarf_file *file, int fd);
void dwarf_file_close(struct dwarf_file *file);

/* Where the debug info of a relocatable file takes one of its sections to be. */
uint64_t dwarf_file_section_address(const struct dwarf_file *file, const char *name);
