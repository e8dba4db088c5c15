/* What the two layouts of an annotation share. */
#pragma once

#include "base/json.h"

void annotation_print_source(const json_t *reply);
void annotation_print_assembly(const json_t *reply);

/* Prints a line: the row's shares of the function's time, if `row` is not NULL, and then some text,
 * which is escaped here. */
__attribute__((format(printf, 3, 4))) void annotation_print(const json_t *reply, const json_t *row,
                                                            const char *format, ...);

/* With its target, and any note on where its samples come from. */
void annotation_print_instruction(const json_t *reply, const json_t *instruction,
                                  const char *margin);
