/* What the daemon asks the helper to read from one file, and how the two pass it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "profile/debug_info.h"
#include "store/kept_code.h"

/* The kernel's code is found by name: where it was loaded is not where its file has it. */
struct kernel_function {
    uint64_t start; /* as frames have it */
    char *name;
};

typedef ARRAY(struct kernel_function) kernel_function_list;

void kernel_function_list_deinit(kernel_function_list *list);

struct request {
    bool skips_debug_info;
    address_list to_name; /* rising */

    /* Blobs are wanted for these, and for as many of the spare ones as there is room for. */
    address_list to_keep, spare;
    uint64_t spare_room_bytes;
    kernel_function_list kernel_functions;
    kept_code_list to_renew; /* blobs that were kept without today's debug info */
};

void request_deinit(struct request *request);
bool request_wants_code(const struct request *request);

void request_put(const struct request *request, struct buffer *out);
bool request_take(struct request *request, const struct buffer *bytes);

/* The answer: debug info for `to_name`, and the blobs. */
void request_put_answer(const struct debug_info *debug_info, const kept_code_list *code,
                        struct buffer *out);
bool request_take_answer(struct debug_info *debug_info, kept_code_list *code,
                         const struct buffer *bytes);
