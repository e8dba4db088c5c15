/* Which capabilities the daemon goes on needing. docs/security.md gives the reasons at length. */
#pragma once

#include "base/error.h"
#include "config/config.h"

/* Gives up all others. Capabilities belong to a thread, so there must be no other yet. */
MUST_CHECK struct error *privileges_shed(const struct config *config);
