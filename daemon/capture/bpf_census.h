/* The census by BPF task iterator, and what it shares with the sampler. */
#pragma once

#include "capture/census.h"
#include "capture/sampler.h"

struct bpf_census_options {
    int proc_fd;
    const struct sampler_settings *settings;
    int scope_pids_fd, scope_cgroups_fd, recipes_fd;
};

MUST_CHECK struct error *census_create_bpf(const struct bpf_census_options *options,
                                           struct census **census);
