/* In the helper: cuts pieces out of a file, and names where their calls and jumps lead. */
#pragma once

#include "symbol/line_sources.h"
#include "symbol/piece.h"
#include "symbol/request.h"

/* Either may be -1, or NULL. */
struct cutter_files {
    int binary_fd, debug_fd;
    Elf *binary, *debug;
    const struct go_table *go;
};

struct cutting {
    struct piece piece;
    const char *section; /* of a relocatable file, whose addresses count from its start; or NULL */
};

typedef ARRAY(struct cutting) cutting_list;

/* Adds what the request wants, as far as a round may take. */
void cutter_cut(struct cutter_files files, const struct request *request, cutting_list *cuttings);

/* Gives each its lines. */
void cutter_add_lines(const struct line_sources *sources, cutting_list *cuttings);

/* For cutter_cut. It leaves the targets unnamed, unless the file is relocatable. */
bool cutter_cut_kernel(struct cutter_files files, const struct kernel_function *function,
                       struct cutting *cutting);

/* Notes where an instruction leads: so many bytes into some function. */
void cutter_name_target(struct piece *piece, const struct instruction *instruction,
                        const char *symbol, uint64_t offset);
