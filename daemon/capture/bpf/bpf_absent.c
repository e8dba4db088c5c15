/* Stands for the BPF back end where that is not built. */
#include "capture/capture.h"

bool capture_bpf_is_at_home(void)
{
    return false;
}

struct error *capture_bpf_create(const struct capture_options *options, struct capture **capture)
{
    return error_create(ERROR_UNAVAILABLE, "this profd was built --without-bpf");
}
