/* Writes stacks as JSON. Each frame is made once, and shared by all the stacks that have it. */
#pragma once

#include "report/report.h"

struct frame_writer {
    const struct answer *answer;
    json_t **made; /* by frame */
};

struct frame_writer frame_writer_for(const struct answer *answer);
void frame_writer_deinit(struct frame_writer *writer);

/* Leaf first. */
json_t *frame_writer_stack(struct frame_writer *writer, uint32_t stack);

const char *frame_kind_name(const struct dictionary *dictionary, const struct frame *frame);
