/* Finds the one function, of one build, that a name is meant for. */
#pragma once

#include "query/pieces.h"

struct subject_function {
    uint32_t code, name;
    id_list frames; /* heaviest first; none if no sample has the function */
    bool *has_frame;
    struct pieces pieces;
};

void subject_function_deinit(struct subject_function *subject);

/* `wanted` is a name, a symbol or "file+0xADDRESS". `object` is empty, a file's name or path, or
 * the start of its build id. ERROR_AMBIGUOUS lists the candidates. Deinit it even if this fails. */
MUST_CHECK struct error *subject_function_find(struct subject_function *subject,
                                               const struct sources *sources,
                                               const struct answer *answer, const char *wanted,
                                               const char *object);
