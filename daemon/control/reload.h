/* Reads the settings again, for SIGHUP. */
#pragma once

#include "control/control.h"

/* No query may be running. Bad settings are logged, and change nothing. It fails only if recording
 * has stopped, and cannot be started again even with the old ones. */
MUST_CHECK struct error *reload_settings(struct control *control, struct config *config,
                                         char **argv);
