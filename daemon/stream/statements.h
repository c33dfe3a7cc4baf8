// Logged statements, read with the session that they ran in.
#pragma once

#include "daemon/formats/record.h"

// Copies what it needs of the event. The caller owns the result; NULL on a fault.
MUST_CHECK struct logged_statement *logged_statement_read(const struct event *event,
                                                          uint32_t server_version, bool folds_names,
                                                          struct fault *fault);
void logged_statement_free(struct logged_statement *statement);
