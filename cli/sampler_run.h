/* Runs the sampler, and waits for its answer. */
#pragma once

#include "lib/helper/helper.h"

/* Shows its progress on a terminal. The first Ctrl-C asks for what has been learned, and the second gives up.
 * Gives what helper_read does. The caller frees `*helper`, which has the rest of the answer or is NULL. */
int sampler_run(const struct helper_request *request, struct helper **helper, struct diagnosis **diagnosis,
                struct error *err);
/* The same, without a progress bar, and with Ctrl-C left to the caller. */
int sampler_run_quietly(const struct helper_request *request, struct helper **helper,
                        struct diagnosis **diagnosis, struct error *err);
