/* The one error type. A function that can fail returns NULL or an error that the caller owns.
 * Messages name the thing and the remedy, and are logged once, at the boundary. */
#pragma once

#include <stdbool.h>

enum error_code {
    ERROR_FAILED,
    ERROR_INVALID, /* the request, flag or setting is wrong */
    ERROR_UNKNOWN_METHOD,
    ERROR_PERMISSION,
    ERROR_UNAVAILABLE,
    ERROR_LIMIT,
    ERROR_CORRUPT,
    ERROR_AMBIGUOUS, /* the lines after its first list the choices */
    ERROR_NO_DAEMON,
};

struct error {
    enum error_code code;
    char *message;
};

#define MUST_CHECK __attribute__((warn_unused_result))

__attribute__((returns_nonnull, format(printf, 2, 3))) struct error *
error_create(enum error_code code, const char *format, ...);

/* Makes "<format>: <what errno says>". */
__attribute__((returns_nonnull, format(printf, 1, 2))) struct error *
error_from_errno(const char *format, ...);

/* Puts "<format>: " before the message. Passes NULL through. */
__attribute__((format(printf, 2, 3))) struct error *error_prefix(struct error *error,
                                                                 const char *format, ...);

void error_destroy(struct error *error);

/* For failures whose reason nobody needs: destroys the error and says whether there was one. */
bool error_dismiss(struct error *error);

/* The code as the protocol spells it. */
const char *error_code_name(enum error_code code);
enum error_code error_code_named(const char *name);

#define TRY(call)                      \
    do {                               \
        struct error *error_ = (call); \
        if (error_)                    \
            return error_;             \
    } while (0)
