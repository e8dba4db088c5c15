/* `profctl export`: asks for a file, and writes it with the user's own rights. */
#pragma once

#include "base/error.h"
#include "options.h"

MUST_CHECK struct error *export_run(const struct options *options);
