#include "report/own_code.h"

#include "report/report.h"

static bool starts_with_any(const char *text, const char *const *prefixes)
{
    while (*prefixes && !text_starts_with(text, *prefixes))
        prefixes++;
    return *prefixes != NULL;
}

/* As in read, __read, __libc_read, __GI___libc_read, __open64_nocancel and __syscall_cp. */
static bool is_wrapper(const char *name, const char *syscall)
{
    static const char *const layers[] = {"_", "GI_", "libc_", "internal_"};

    for (size_t i = 0; i < COUNT_OF(layers); i++) {
        if (text_starts_with(name, layers[i]))
            return is_wrapper(name + strlen(layers[i]), syscall);
    }
    return text_has_word("syscall syscall_cp syscall_cancel syscall_cancel_arch", name) ||
           (*syscall && text_starts_with(name, syscall) &&
            (!name[strlen(syscall)] ||
             text_has_word("64 _nocancel 64_nocancel", name + strlen(syscall))));
}

static bool is_systems(const struct dictionary *dictionary, const struct frame *frame)
{
    static const char *const libraries[] = {
        "libc.so", "libc-",   "libpthread", "ld-",      "libstdc++",
        "libc++.", "libstd-", "[vdso]",     "libgcc_s", NULL,
    };
    static const char *const folders[] = {"/usr/include/", "/rustc/", NULL};

    return starts_with_any(report_object_name(dictionary, frame->code), libraries) ||
           starts_with_any(dictionary_string(dictionary, frame->file), folders);
}

uint32_t own_code_of(const struct dictionary *dictionary, uint32_t stack, const char *syscall)
{
    for (bool past_library = false; stack; stack = dictionary_stack(dictionary, stack)->caller) {
        const struct frame *frame = dictionary_leaf(dictionary, stack);

        if (dictionary_leaf_kind(dictionary, stack) != CODE_USER)
            continue;
        if (is_systems(dictionary, frame))
            past_library = true;
        else if (past_library || !is_wrapper(dictionary_string(dictionary, frame->name), syscall))
            break;
    }
    return stack;
}
