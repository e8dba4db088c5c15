#include "protocol/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/memory.h"

struct unit {
    const char *spellings; /* the usual one first */
    int64_t factor;
};

static const struct unit durations[] = {
    {"y yr yrs year years", 365 * MS_PER_DAY},
    {"mo mon mos month months", 30 * MS_PER_DAY},
    {"w wk week weeks", 7 * MS_PER_DAY},
    {"d day days", MS_PER_DAY},
    {"h hr hrs hour hours", MS_PER_HOUR},
    {"m min mins minute minutes", MS_PER_MINUTE},
    {"s sec secs second seconds", MS_PER_S},
    {"ms msec millisecond milliseconds", 1},
    {0},
};

static const struct unit sizes[] = {
    {"TiB t tb ti", INT64_C(1) << 40},
    {"GiB g gb gi", INT64_C(1) << 30},
    {"MiB m mb mi", INT64_C(1) << 20},
    {"KiB k kb ki", INT64_C(1) << 10},
    {"B byte bytes", 1},
    {0},
};

/* Far more than any setting or window needs, and far from overflow. */
#define MAX_VALUE 1e17

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t");
}

static int64_t factor_of(const struct unit *units, const char *word, size_t length)
{
    for (; units->spellings; units++) {
        for (const char *at = units->spellings; *at; at = skip_spaces(at + strcspn(at, " "))) {
            if (strcspn(at, " ") == length && strncasecmp(at, word, length) == 0)
                return units->factor;
        }
    }
    return 0;
}

/* By hand, because strtod also takes signs, exponents, hex and the locale's comma. */
static bool take_number(const char **text, double *number)
{
    const char *at = *text;
    double scale = 1;

    *number = 0;
    for (; isdigit((unsigned char)*at); at++)
        *number = *number * 10 + (*at - '0');
    if (*at == '.' && isdigit((unsigned char)at[1])) {
        for (at++; isdigit((unsigned char)*at); at++)
            *number += (*at - '0') * (scale /= 10);
    }
    bool found = at != *text;
    *text = skip_spaces(at);
    return found;
}

/* A number and its unit. */
struct term {
    double number;
    int64_t factor;
    char letter; /* of a unit that has only one, or 0 */
};

static bool take_term(const char **text, const struct unit *units, int64_t bare_factor,
                      struct term *term)
{
    size_t length = 0;

    if (!take_number(text, &term->number))
        return false;
    while (isalpha((unsigned char)(*text)[length]))
        length++;
    term->factor = length ? factor_of(units, *text, length) : bare_factor;
    term->letter = (char)(length == 1 ? **text : 0);
    *text = skip_spaces(*text + length);
    return term->factor && term->number * (double)term->factor <= MAX_VALUE;
}

static struct error *minutes_or_months(const char *text, double number)
{
    return error_create(ERROR_INVALID, "'%s' could mean minutes or months (write %gmin or %gmo)",
                        text, number, number);
}

struct error *units_check_ambiguity(const char *text)
{
    const char *at = skip_spaces(text);
    bool follows_years = false;

    /* Units come largest first, so in 1H30M it can only be minutes. */
    for (struct term term; take_term(&at, durations, 0, &term); follows_years = true) {
        if (term.letter == 'M' || (term.letter == 'm' && follows_years))
            return minutes_or_months(text, term.number);
        if (term.factor <= 7 * MS_PER_DAY)
            break;
    }
    return NULL;
}

struct error *units_parse_duration(const char *text, int64_t *duration_ms)
{
    const char *at = skip_spaces(text);
    struct term term;
    double sum = 0;

    TRY(units_check_ambiguity(text));
    do {
        if (!take_term(&at, durations, 0, &term) ||
            (sum += term.number * (double)term.factor) > MAX_VALUE) {
            return error_create(
                ERROR_INVALID,
                "'%s' is not a duration (give a number and a unit: 30s, 5m, 1h30m, 7d, 6mo)", text);
        }
    } while (*at);
    *duration_ms = (int64_t)(sum + 0.5);
    return NULL;
}

struct error *units_check_retention(const char *text)
{
    const char *at = skip_spaces(text);
    double number;

    if (take_number(&at, &number) && *at == 'm' && !*skip_spaces(at + 1) && number < 60)
        return minutes_or_months(text, number);
    return NULL;
}

struct error *units_parse_size(const char *text, int64_t *size_bytes)
{
    const char *at = skip_spaces(text);
    struct term term;

    if (!take_term(&at, sizes, 1, &term) || *at)
        return error_create(ERROR_INVALID, "'%s' is not a size (write it like 500M, 1G or 1.5G)",
                            text);
    *size_bytes = (int64_t)(term.number * (double)term.factor);
    return NULL;
}

struct units_text units_format_duration(int64_t duration_ms)
{
    const struct unit *unit = durations;
    struct units_text out;

    if (duration_ms < MS_PER_MINUTE) {
        snprintf(out.text, sizeof out.text, "%.3gs", (double)duration_ms / MS_PER_S);
        return out;
    }
    while (duration_ms < unit->factor || unit->factor > MS_PER_DAY) /* people count in days */
        unit++;

    int64_t rest = duration_ms % unit->factor / unit[1].factor;
    int length = snprintf(out.text, sizeof out.text, "%" PRId64 "%c", duration_ms / unit->factor,
                          unit->spellings[0]);
    if (rest)
        snprintf(out.text + length, sizeof out.text - (size_t)length, "%d%c", (int)rest,
                 unit[1].spellings[0]);
    return out;
}

struct units_text units_format_size(int64_t size_bytes)
{
    const struct unit *unit = sizes;
    struct units_text out;

    while (unit->factor > 1 && size_bytes < unit->factor)
        unit++;
    snprintf(out.text, sizeof out.text, "%.*f %.*s", size_bytes % unit->factor != 0,
             (double)size_bytes / (double)unit->factor, (int)strcspn(unit->spellings, " "),
             unit->spellings);
    return out;
}

struct units_text units_format_count(double count)
{
    bool is_plain = count >= 0 && count < 1e18;
    char digits[24];
    int length = snprintf(digits, sizeof digits, is_plain ? "%.0f" : "%g", count);
    struct units_text out = {0};

    for (int from = 0, to = 0; digits[from]; from++) {
        if (from && is_plain && (length - from) % 3 == 0)
            out.text[to++] = ',';
        out.text[to++] = digits[from];
    }
    return out;
}
