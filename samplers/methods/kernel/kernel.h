/* Names the stack and the process behind a growing slab cache. It has no target process, and so no session.
 */
#pragma once

#include "samplers/core/session.h"

/* `cpu_s` is what the run has cost, to the sampler and the host together. */
int kernel_sample(const struct session_request *request, struct diagnosis **out, double *cpu_s,
                  struct error *err);
