// From a setting's text to its field in struct options. Faults are FAULT_USAGE, and leave it to
// the caller to name the setting.
#pragma once

#include "daemon/config/settings.h"

// Adds to a list; replaces any other value.
MUST_CHECK bool value_store(struct options *options, const struct setting *setting,
                            const char *text, struct fault *fault);
void value_free(struct options *options, const struct setting *setting);
