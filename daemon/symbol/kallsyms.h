/* Names for kernel addresses: the kernel's own, its modules' and BPF programs'. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct kallsyms;

struct kernel_name {
    const char *function; /* NULL if it is not known */
    const char *module;   /* "kernel", "bpf" or a module's name */
    uint64_t offset;      /* in the module: the address itself would give the kernel's place away */
    uint32_t into_function;
    const char *build_id; /* the module's; empty if it has none */
};

struct kallsyms *kallsyms_create(int proc_fd);
void kallsyms_destroy(struct kallsyms *kallsyms);

/* Whether the kernel shows addresses to us at all. */
bool kallsyms_is_visible(const struct kallsyms *kallsyms);

/* The strings last until the next change. */
struct kernel_name kallsyms_find(const struct kallsyms *kallsyms, uint64_t address);

/* Modules come and go unannounced. Given an address that may lie in one, this looks for changes, at
 * most once a second, and returns whether there were any. */
bool kallsyms_refresh(struct kallsyms *kallsyms, uint64_t address, int64_t now_ns);

/* For code that the kernel makes while it runs, which it does announce. */
void kallsyms_add(struct kallsyms *kallsyms, uint64_t address, uint32_t size_bytes,
                  const char *name);
void kallsyms_remove(struct kallsyms *kallsyms, uint64_t address);
