/* Looks up in the files' notes which inlined call each frame lies in. */
#pragma once

#include "profile/dictionary.h"
#include "store/sql.h"

/* Gives what a blur needs, by frame, and adds the names to the dictionary. The caller frees it. */
uint32_t *inlines_find(struct sql *sql, struct dictionary *dictionary);
