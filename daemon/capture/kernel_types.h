/* Where libbpf finds the running kernel's types. */
#pragma once

#include <bpf/libbpf.h>

#define KERNEL_TYPES_PATH "/sys/kernel/btf/vmlinux"

/* Left to itself, libbpf looks in each module for a type that the kernel lacks, and that takes
 * CAP_SYS_ADMIN. */
#define KERNEL_TYPES_ONLY                                                \
    (&(struct bpf_object_open_opts){sizeof(struct bpf_object_open_opts), \
                                    .btf_custom_path = KERNEL_TYPES_PATH})
