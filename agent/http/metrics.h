/* The text of /metrics. docs/http.md lists the series. */
#pragma once

#include "agent/status/snapshot.h"
#include "lib/base/buffer.h"

void metrics_write(const struct snapshot *snapshot, struct buffer *out);
