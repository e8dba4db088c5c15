/* Checks the values of the fleet's settings. */
#pragma once

#include "base/error.h"

MUST_CHECK struct error *fleet_settings_check_url(const char *text);
MUST_CHECK struct error *fleet_settings_check_database(const char *text);
MUST_CHECK struct error *fleet_settings_check_label(const char *text);
