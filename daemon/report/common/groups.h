/* Sums a profile by function, line, object or label. */
#pragma once

#include "base/json.h"
#include "query/query.h"

/* Its strings are the answer's. */
struct group {
    struct group_key {
        uint32_t name, file, line;
        uint32_t object; /* in `objects`: builds of one file count as one */
    } key;
    struct amount self, total; /* in the second, recursion counts once */
};

struct grouping {
    bool by_function, by_line; /* what else than the object tells frames apart */
    enum label label;          /* LABEL_TASK if it groups frames */
};

struct groups {
    const struct answer *answer;
    struct grouping grouping;
    struct table table;
    struct pool objects;
};

/* `by` is as the parameter has it; "" is by function. Without `by_object`, functions of one name
 * are one group, which has the object of any of them. */
void groups_init(struct groups *groups, const struct answer *answer, const char *by,
                 bool by_object);
void groups_deinit(struct groups *groups);

/* What the query for such groups needs. */
struct needs groups_needs(const char *by);

/* A row with the keys that say which group it is. */
json_t *groups_write_key(const struct groups *groups, const struct group *group);

/* Appends bytes that are the same for the same group of another answer. */
void groups_put_identity(const struct groups *groups, const struct group *group,
                         struct buffer *out);
