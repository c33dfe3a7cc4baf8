// The config file, in the dialect of my.cnf, and the files that hold a secret.
#pragma once

#include "daemon/config/settings.h"

// Appends the [binlogd] section to `assignments`, and the [kafka] section to `kafka_settings` as
// "name=value". Other sections are other programs'. No fault quotes a secret.
MUST_CHECK bool config_file_read(const char *path, struct assignments *assignments,
                                 struct text_list *kafka_settings, struct fault *fault);

// The file's one line, without its ending. Owned by the caller; NULL with a fault.
char *secret_file_read(const char *path, struct fault *fault);
