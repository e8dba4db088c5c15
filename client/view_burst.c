#include <stdio.h>

#include "format.h"
#include "view.h"

/* A burst that runs to its end is shown as `top`. This is for one that was stopped by its id. */
static void print_burst(const json_t *reply, const json_t *params)
{
    const json_t *burst = json_object_get(reply, "burst");

    printf("burst %.0f ran %s\n", json_get_number(burst, "id"),
           format_span(json_get_number(burst, "since"), json_get_number(burst, "until")).text);
}

const struct view view_burst = {print_burst};
