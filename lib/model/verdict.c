#include "lib/model/verdict.h"

const char *const state_names[STATE_COUNT] = { "warming", "ok", "suspect", "leaking" };
const char *const severity_names[SEVERITY_COUNT] = { "info", "warning", "critical" };
