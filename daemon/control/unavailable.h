/* What the daemon cannot do where it runs, each with the reason and the remedy. */
#pragma once

#include "control/health.h"

json_t *unavailable_list(const struct control *control, const struct health *health,
                         struct rights rights);
void unavailable_add(json_t *list, const char *what, const char *why);
