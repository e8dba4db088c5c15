#include "control/tokens.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"

enum {
    MAX_FOR_A_USER = 32,
    MIN_FILE_LETTERS = 16,
    MAX_FILE_BYTES = 1024
};

struct token {
    struct token_text secret;
    struct rights rights;
    int64_t expires_ns;
};

struct tokens {
    pthread_mutex_t lock;
    ARRAY(struct token) issued; /* oldest first */
    char *lasting;
};

struct tokens *tokens_create(void)
{
    struct tokens *tokens = memory_new(struct tokens);

    pthread_mutex_init(&tokens->lock, NULL);
    return tokens;
}

void tokens_destroy(struct tokens *tokens)
{
    array_deinit(&tokens->issued);
    memory_free(tokens->lasting);
    memory_free(tokens);
}

static struct error *read_secret(const char *path, char **secret)
{
    AUTO_FREE char *text = file_read_text(path, MAX_FILE_BYTES);
    struct stat status;

    if (!text && errno != EFBIG)
        return error_from_errno("cannot read the token-file %s", path);

    const char *word = text ? text_trim_saved(text) : "";
    size_t letters = 0;
    while (word[letters] > ' ' && word[letters] <= '~')
        letters++;
    if (word[letters] || letters < MIN_FILE_LETTERS)
        return error_create(
            ERROR_INVALID,
            "the token-file %s must hold one word of %d to 1,000 ASCII characters (make "
            "one with: openssl rand -hex 16)",
            path, MIN_FILE_LETTERS);
    if (stat(path, &status) == 0 && status.st_mode & S_IROTH)
        log_warning("every user can read the token-file %s, and so see everything (chmod o-r it)",
                    path);
    *secret = memory_copy_string(word);
    return NULL;
}

struct error *tokens_check_file(const char *path)
{
    AUTO_FREE char *secret = NULL;

    return path ? read_secret(path, &secret) : NULL;
}

struct error *tokens_load(struct tokens *tokens, const char *path)
{
    char *secret = NULL;

    if (path)
        TRY(read_secret(path, &secret));

    LOCK_SCOPE(&tokens->lock);
    memory_free(tokens->lasting);
    tokens->lasting = secret;
    return NULL;
}

/* It goes on during a suspend, and never steps. */
static int64_t now_ns(void)
{
    return clock_read_ns(CLOCK_BOOTTIME);
}

struct token_text tokens_issue(struct tokens *tokens, struct rights rights, int64_t lifetime_ns)
{
    struct token token = {.rights = {rights.full, rights.uid},
                          .expires_ns = now_ns() + lifetime_ns};
    size_t newer = 0;
    LOCK_SCOPE(&tokens->lock);

    for (size_t i = tokens->issued.count; i-- > 0;) {
        const struct token *old = &tokens->issued.at[i];

        if (old->expires_ns <= now_ns() ||
            (old->rights.uid == rights.uid && ++newer >= MAX_FOR_A_USER))
            array_remove(&tokens->issued, i);
    }
    for (size_t i = 0; i < TOKEN_LETTERS; i++)
        token.secret.text[i] = "0123456789abcdef"[arc4random_uniform(16)];
    array_push(&tokens->issued, token);
    return token.secret;
}

/* How long it takes tells nothing of where they differ. */
static bool is_secret(const char *shown, const char *secret)
{
    size_t length = strlen(secret);
    volatile unsigned char difference = 0;

    if (strlen(shown) != length)
        return false;
    for (size_t i = 0; i < length; i++)
        difference |= (unsigned char)(shown[i] ^ secret[i]);
    return difference == 0;
}

bool tokens_check(struct tokens *tokens, const char *shown, struct rights *rights)
{
    LOCK_SCOPE(&tokens->lock);

    if (tokens->lasting && is_secret(shown, tokens->lasting)) {
        *rights = (struct rights){.full = true};
        return true;
    }
    array_each (token, &tokens->issued) {
        if (is_secret(shown, token->secret.text) && now_ns() < token->expires_ns) {
            *rights = token->rights;
            return true;
        }
    }
    return false;
}
