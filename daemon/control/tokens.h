/* The secrets that HTTP clients show, and the rights that each carries. Any thread may use them. */
#pragma once

#include "base/error.h"
#include "profile/filter.h"

enum {
    TOKEN_LETTERS = 32
};

struct token_text {
    char text[TOKEN_LETTERS + 1];
};

struct tokens;

struct tokens *tokens_create(void);
void tokens_destroy(struct tokens *tokens);

/* The scrapers' token may see everything, and lasts until it is replaced. With no path there is
 * none.
 */
MUST_CHECK struct error *tokens_load(struct tokens *tokens, const char *path);

/* Whether that would succeed. */
MUST_CHECK struct error *tokens_check_file(const char *path);

/* A user who has too many loses their oldest. */
struct token_text tokens_issue(struct tokens *tokens, struct rights rights, int64_t lifetime_ns);

bool tokens_check(struct tokens *tokens, const char *shown, struct rights *rights);
