/* In the helper: extracts blobs of code from a file, and names where their calls and jumps lead. */
#pragma once

#include "symbol/code/code_blob.h"
#include "symbol/helper/line_sources.h"
#include "symbol/helper/request.h"

/* Either may be -1, or NULL. */
struct code_extract_files {
    int binary_fd, debug_fd;
    Elf *binary, *debug;
    const struct runtime_info *runtime;
};

struct extraction {
    struct code_blob blob;
    const char *section; /* of a relocatable file, whose addresses count from its start; or NULL */
};

typedef ARRAY(struct extraction) extraction_list;

/* Adds what the request wants, as far as a lookup may take. */
void code_extract(struct code_extract_files files, const struct request *request,
                  extraction_list *extractions);

/* Gives each its lines. */
void code_extract_add_lines(const struct line_sources *sources, extraction_list *extractions);

/* For code_extract. It leaves the targets unnamed, unless the file is relocatable. */
bool code_extract_kernel(struct code_extract_files files, const struct kernel_function *function,
                         struct extraction *extraction);

/* Notes where an instruction leads: so many bytes into some function. */
void code_extract_name_target(struct code_blob *blob, const struct instruction *instruction,
                              const char *symbol, uint64_t offset);
