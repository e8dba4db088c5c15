/* Pins, which keep a window at full detail past every limit, and marks, which note a moment. */
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "store/store.h"

struct pin {
    char *name;
    struct span span;
    uint64_t size_bytes; /* roughly; pins that overlap share theirs */
    bool is_fine;        /* false if only roll-ups were left of some of it */
};

struct mark {
    int64_t id;
    int64_t at_ms;
    char *text;
};

typedef ARRAY(struct pin) pin_list;
typedef ARRAY(struct mark) mark_list;

void pin_list_deinit(pin_list *list);
void mark_list_deinit(mark_list *list);

/* ERROR_LIMIT if pins would take over half of the size cap. */
MUST_CHECK struct error *pins_add(struct store *store, const char *name, struct span span);
MUST_CHECK struct error *pins_remove(struct store *store, const char *name);
MUST_CHECK struct error *pins_list(struct store *store, pin_list *list);

/* Of all pins together, roughly. For the store itself. */
struct sql;
int64_t pins_size_bytes(struct sql *sql);

MUST_CHECK struct error *marks_add(struct store *store, int64_t at_ms, const char *text,
                                   int64_t *id);
MUST_CHECK struct error *marks_remove(struct store *store, int64_t id);
MUST_CHECK struct error *marks_list(struct store *store, struct span window, mark_list *list);
