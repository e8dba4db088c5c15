/* Parameters written back as profctl's options, for people to paste into a shell. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"

/* Appends a space and the word, quoted if it needs that. */
void shell_words_put(struct buffer *line, const char *raw);

/* The selectors among normalized parameters. The caller frees the text. */
char *shell_words_for_selectors(const json_t *params);
