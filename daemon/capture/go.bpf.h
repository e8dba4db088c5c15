/* A part of recipes.bpf.h: a Go thread goes back and forth between its own stack and a goroutine's.
 * This finds both, and copies the one that the thread is not on. */
#pragma once

/* These have not moved since Go 1.4. */
enum {
    GO_G_STACK = 0,
    GO_G_M = 48,
    GO_G_SAVED_SP = 56,
    GO_M_G0 = 0,
};

enum {
    GO_OWN_STACK_BYTES = 64 << 10, /* a larger one is a C library's, and Go only guesses its top */
    GO_GUESS_BYTES = 1024,
};

static __always_inline void go_read_stack(struct cook *cook, __u64 g, struct go_stack *stack)
{
    read_user(cook->task, &stack->low, 2 * sizeof(__u64), g + GO_G_STACK);
    read_user(cook->task, &stack->saved_sp, 2 * sizeof(__u64), g + GO_G_SAVED_SP);
}

static long go_copy_page(__u32 index, struct cook *cook)
{
    struct recipe_report *report = &cook->kitchen->report;
    __u64 offset = (__u64)index * GO_PAGE_BYTES;

    barrier_var(offset);
    if (offset > sizeof report->go.copy - GO_PAGE_BYTES)
        return 1;
    read_user(cook->task, report->go.copy + offset, GO_PAGE_BYTES,
              report->go.copy_address + offset);
    return 0;
}

static __always_inline void go_copy(struct cook *cook, __u64 start, __u64 end)
{
    struct recipe_report *report = &cook->kitchen->report;
    __u64 address = start - start % GO_PAGE_BYTES,
          size_bytes = start && end > start ? end - address : 0;

    report->is_partial = size_bytes > sizeof report->go.copy;
    if (report->is_partial)
        size_bytes = sizeof report->go.copy;
    report->go.copy_address = address;
    report->size_bytes = __builtin_offsetof(struct recipe_report, go.copy) + size_bytes;
    bpf_loop((size_bytes + GO_PAGE_BYTES - 1) / GO_PAGE_BYTES, go_copy_page, cook, 0);
}

static __always_inline void go_report(struct cook *cook)
{
    struct kitchen *kitchen = cook->kitchen;
    const struct go_recipe *recipe = &kitchen->recipe.go;
    struct go_stack *system = &kitchen->report.go.system,
                    *goroutine = &kitchen->report.go.goroutine;
    __u64 g = recipe->tls_offset ? read_word(cook, kitchen->thread_pointer + recipe->tls_offset)
                                 : kitchen->goroutine_register;
    __u64 m = read_word(cook, g + GO_G_M), current = read_word(cook, m + recipe->m_curg);
    __u64 sp = kitchen->sp, start, end;

    go_read_stack(cook, read_word(cook, m + GO_M_G0), system);
    go_read_stack(cook, current, goroutine);
    if (sp >= goroutine->low && sp < goroutine->high) {
        kitchen->stack_top = goroutine->high;
        start = system->saved_sp;
        end = system->high + GO_GUESS_BYTES;
    } else {
        if (sp >= system->low && sp < system->high &&
            system->high - system->low < GO_OWN_STACK_BYTES)
            kitchen->stack_top = system->high;
        /* To call the vdso, a goroutine leaves its stack without saving where. */
        end = goroutine->high;
        start = g != current ? goroutine->saved_sp
                : end - goroutine->low > (GO_COPY_PAGES - 1) * GO_PAGE_BYTES
                    ? end - (GO_COPY_PAGES - 1) * GO_PAGE_BYTES
                    : goroutine->low;
    }
    go_copy(cook, start, end);
}
