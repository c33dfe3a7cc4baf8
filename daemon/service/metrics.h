// The vitals, for programs.
#pragma once

#include "daemon/config/options.h"
#include "daemon/service/vitals.h"

// In Prometheus's text format. A value that is not known yet has no sample.
void metrics_add_prometheus(struct buffer *out, const struct vitals *vitals, enum command command);
// As one JSON object and a newline. A value that is not known yet is null.
void metrics_add_json(struct buffer *out, const struct vitals *vitals, enum command command);
