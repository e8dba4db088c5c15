/* A part of configs.bpf.h: a Go thread goes back and forth between its own stack and a goroutine's.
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

static __always_inline void go_read_stack(struct reader_context *walk, __u64 g,
                                          struct go_stack *stack)
{
    read_user(walk->task, &stack->low, 2 * sizeof(__u64), g + GO_G_STACK);
    read_user(walk->task, &stack->saved_sp, 2 * sizeof(__u64), g + GO_G_SAVED_SP);
}

static long go_copy_page(__u32 index, struct reader_context *walk)
{
    struct runtime_report *report = &walk->scratch->report;
    __u64 offset = (__u64)index * GO_PAGE_BYTES;

    barrier_var(offset);
    if (offset > sizeof report->go.copy - GO_PAGE_BYTES)
        return 1;
    read_user(walk->task, report->go.copy + offset, GO_PAGE_BYTES,
              report->go.copy_address + offset);
    return 0;
}

static __always_inline void go_copy(struct reader_context *walk, __u64 start, __u64 end)
{
    struct runtime_report *report = &walk->scratch->report;
    __u64 address = start - start % GO_PAGE_BYTES,
          size_bytes = start && end > start ? end - address : 0;

    report->is_partial = size_bytes > sizeof report->go.copy;
    if (report->is_partial)
        size_bytes = sizeof report->go.copy;
    report->go.copy_address = address;
    report->size_bytes = __builtin_offsetof(struct runtime_report, go.copy) + size_bytes;
    bpf_loop((size_bytes + GO_PAGE_BYTES - 1) / GO_PAGE_BYTES, go_copy_page, walk, 0);
}

static __always_inline void go_report(struct reader_context *walk)
{
    struct reader_scratch *scratch = walk->scratch;
    const struct go_config *config = &scratch->config.go;
    struct go_stack *system = &scratch->report.go.system,
                    *goroutine = &scratch->report.go.goroutine;
    __u64 g = config->tls_offset ? read_word(walk, scratch->thread_pointer + config->tls_offset)
                                 : scratch->goroutine_register;
    __u64 m = read_word(walk, g + GO_G_M), current = read_word(walk, m + config->m_curg);
    __u64 sp = scratch->sp, start, end;

    go_read_stack(walk, read_word(walk, m + GO_M_G0), system);
    go_read_stack(walk, current, goroutine);
    if (sp >= goroutine->low && sp < goroutine->high) {
        scratch->stack_top = goroutine->high;
        start = system->saved_sp;
        end = system->high + GO_GUESS_BYTES;
    } else {
        if (sp >= system->low && sp < system->high &&
            system->high - system->low < GO_OWN_STACK_BYTES)
            scratch->stack_top = system->high;
        /* To call the vdso, a goroutine leaves its stack without saving where. */
        end = goroutine->high;
        start = g != current ? goroutine->saved_sp
                : end - goroutine->low > (GO_COPY_PAGES - 1) * GO_PAGE_BYTES
                    ? end - (GO_COPY_PAGES - 1) * GO_PAGE_BYTES
                    : goroutine->low;
    }
    go_copy(walk, start, end);
}
