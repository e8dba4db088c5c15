#include "symbol/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

#include "base/text.h"

/* Mangled names refer back to themselves, so a short one can stand for gigabytes. */
enum {
    MAX_NAME_BYTES = 16384
};

struct output {
    struct buffer *name;
    size_t limit;
    jmp_buf too_long;
};

static void put_blob(const char *blob, size_t length, void *context)
{
    struct output *output = context;

    if (output->name->count + length > output->limit)
        longjmp(output->too_long, 1);
    buffer_put(output->name, blob, length);
}

/* Go has dots in its names too, so a suffix counts only in the form that compilers give it. */
static bool is_clone_suffix(const char *text)
{
    static const char *const numbered[] = {".isra.",        ".constprop.", ".part.",
                                           ".llvm.",        ".lto_priv.",  ".__uniq.",
                                           ".specialized.", ".cold.",      ".localalias."};

    for (size_t i = 0; i < COUNT_OF(numbered); i++) {
        if (text_starts_with(text, numbered[i]))
            return strspn(text + strlen(numbered[i]), "0123456789ABCDEF") > 0;
    }
    return strcmp(text, ".cold") == 0 || strcmp(text, ".localalias") == 0;
}

const char *demangle_suffix(const char *symbol)
{
    for (const char *dot = symbol; *dot && (dot = strchr(dot + 1, '.'));) {
        if (is_clone_suffix(dot))
            return dot;
    }
    return symbol + strlen(symbol);
}

static bool try_demangler(int (*demangler)(const char *, int, demangle_callbackref, void *),
                          const char *symbol, struct buffer *name)
{
    size_t mark = name->count;
    struct output output = {name, mark + MAX_NAME_BYTES};

    if (setjmp(output.too_long) == 0) {
        if (demangler(symbol, DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP, put_blob, &output))
            return true;
    }
    name->count = mark;
    return false;
}

bool demangle_is_plain(const char *symbol)
{
    return symbol[0] != '_' && !strchr(symbol, '.');
}

void demangle(const char *symbol, struct buffer *name)
{
    bool is_plt = text_ends_with(symbol, "@plt");
    AUTO_FREE char *bare =
        memory_format("%.*s", (int)(strlen(symbol) - (is_plt ? strlen("@plt") : 0)), symbol);

    bare[demangle_suffix(bare) - bare] = '\0';
    /* Rust first: its older scheme is valid C++ too, but ends in a hash. */
    if (bare[0] != '_' || !(try_demangler(rust_demangle_callback, bare, name) ||
                            try_demangler(cplus_demangle_v3_callback, bare, name)))
        buffer_put(name, bare, strlen(bare));
    if (is_plt)
        buffer_printf(name, "@plt");
}

void demangle_part(const char *symbol, struct buffer *name)
{
    demangle(symbol, name);
    buffer_printf(name, "%s", demangle_suffix(symbol));
}
