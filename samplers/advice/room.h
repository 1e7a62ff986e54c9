/* Whether the sampled process has room for what a tool would add to it. */
#pragma once

#include "samplers/advice/footprint.h"
#include "samplers/core/session.h"

double room_size_bytes(const struct session *session);
/* As footprint_fit. */
int room_check(const struct session *session, struct footprint footprint, double bytes_per_second,
               struct tool_fit *fit, struct error *why);
