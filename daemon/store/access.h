/* How the store's other files get at the database. */
#pragma once

#include "store/sql.h"
#include "store/store.h"

/* A read-only connection of the calling thread's own. Disconnecting gives its error. */
void store_connect(struct store *store, struct sql *sql);
MUST_CHECK struct error *store_disconnect(struct store *store, struct sql *sql);

/* Changes when the file is exchanged or comes into use, which a connection would not notice. */
unsigned store_generation(struct store *store);

typedef struct error *store_change_fn(struct sql *sql, struct store_limits limits, void *context);

/* Has the writing thread run it in a transaction, which an error undoes, and waits for that. */
MUST_CHECK struct error *store_change(struct store *store, store_change_fn *change, void *context);
